/** The header of the safetensors format. It needs no communicator. */
@NullMarked
package io.p2pcomm.internal.cli.safetensors;

import org.jspecify.annotations.NullMarked;
