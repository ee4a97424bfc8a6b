/** Collectives among ranks that all share memory, through each rank's ring of slots. They need the rank's lock. */
@NullMarked
package io.p2pcomm.internal.engine.local;

import org.jspecify.annotations.NullMarked;
