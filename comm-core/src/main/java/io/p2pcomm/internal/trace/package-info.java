/** A rank's record of its operations: the format, and its writing and reading. */
@NullMarked
package io.p2pcomm.internal.trace;

import org.jspecify.annotations.NullMarked;
