/** The GPU kit's command. docs/gpu-kit.md says how to run it and how to add to it. */
@NullMarked
package io.p2pcomm.internal.kit;

import org.jspecify.annotations.NullMarked;
