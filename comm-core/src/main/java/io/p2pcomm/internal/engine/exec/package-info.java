/** Compiles schedules and runs their steps. The thread that calls must hold the rank's lock. */
@NullMarked
package io.p2pcomm.internal.engine.exec;

import org.jspecify.annotations.NullMarked;
