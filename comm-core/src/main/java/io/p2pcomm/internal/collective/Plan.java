package io.p2pcomm.internal.collective;

import io.p2pcomm.Algorithm;
import io.p2pcomm.internal.schedule.Schedule;

/** One rank's part in one collective call: passes, which touch different elements and so may overlap. Immutable. */
public interface Plan {
    /** The algorithm that runs, which is a stand-in where the forced one does not fit the group. */
    Algorithm algorithm();

    /** At least one, and the same on every rank. */
    long passes();

    /** Every pass but the last is the one before it, moved on by this many elements in each of the caller's buffers. If it is zero, each has a schedule of its own, and none needs more scratch space than the first. */
    long stride();

    /** How many passes are worth running at once. */
    int overlap();

    /** The schedule of one pass, made on demand unless it is the only one. In a group of one it may have no rounds. */
    Schedule pass(long index);
}
