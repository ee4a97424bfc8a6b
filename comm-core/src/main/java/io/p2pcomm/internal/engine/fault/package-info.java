/** Finds out which rank is at fault, and who is left. The thread that calls must hold the rank's lock. */
@NullMarked
package io.p2pcomm.internal.engine.fault;

import org.jspecify.annotations.NullMarked;
