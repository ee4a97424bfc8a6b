package io.p2pcomm.internal.engine.stream;

import io.p2pcomm.internal.device.StreamWork;
import io.p2pcomm.internal.schedule.Operation;

/** A way for a stream's data to reach the peers. All ranks take the same one for a call. */
interface StreamPath {
    /** How much of each of so many blocks fits in a slot. */
    long segmentBytes(Operation operation, int blocks);

    /** Gives out all the steps of a call. One caller's thread at a time, in the order of the calls, without the lock. */
    void queue(StreamCall call, StreamWork work);

    /** Lets a stream run through this path's waits, on garbage. Any thread may call. */
    void releaseWaits();
}
