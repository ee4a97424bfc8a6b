/** Groups of ranks, and the calls that are queued on each. The thread that calls must hold the rank's lock. */
@NullMarked
package io.p2pcomm.internal.engine.group;

import org.jspecify.annotations.NullMarked;
