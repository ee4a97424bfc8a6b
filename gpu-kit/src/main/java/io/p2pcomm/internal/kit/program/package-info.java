/** The programs that steps start. Only these load the CUDA driver, so the kit outlives its crashes and hangs. */
@NullMarked
package io.p2pcomm.internal.kit.program;

import org.jspecify.annotations.NullMarked;
