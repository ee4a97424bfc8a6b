package io.p2pcomm.internal.engine.stream;

import io.p2pcomm.DataType;
import io.p2pcomm.internal.engine.call.Collective;
import io.p2pcomm.internal.engine.progress.Awaitable;
import io.p2pcomm.internal.memory.Buffer;
import io.p2pcomm.internal.reduce.BuiltInOp;
import io.p2pcomm.internal.schedule.Operation;
import java.util.Objects;
import java.util.concurrent.CountDownLatch;
import org.jspecify.annotations.Nullable;

/**
 * A collective as its stream sees it. It is done once the collective has ended and the stream has let go of the buffers. It
 * keeps the arguments, as the collective may fail and drop them while its steps are still being queued.
 */
public final class StreamCall extends Awaitable {
    final Collective collective;
    final Operation operation;
    final DataType type;
    final int root;
    final boolean inPlace;
    final @Nullable BuiltInOp op;

    /** A broadcast's one buffer is both. */
    final Buffer send;

    final Buffer recv;
    final StreamPath path;
    final Pieces pieces;

    /** Opens when nothing of this call is left on a stream. */
    final CountDownLatch drained = new CountDownLatch(1);

    /** Counts the calls of its channel from 1. Set when it is admitted. */
    int number;

    /** Set if no stream will ever say that it has passed this call. */
    volatile boolean abandoned;

    StreamCall(Collective collective, StreamPath path, long[] blockStarts) {
        this.collective = collective;
        this.operation = collective.operation();
        this.type = collective.type();
        this.root = collective.root();
        this.inPlace = collective.isInPlace();
        this.op = (BuiltInOp) collective.reduceOp();
        this.recv = Objects.requireNonNull(collective.receiveBuffer());
        this.send = Objects.requireNonNullElse(collective.sendBuffer(), recv);
        this.path = path;
        long segmentBytes = path.segmentBytes(operation, blockStarts.length - 1);
        this.pieces = new Pieces(blockStarts, segmentBytes / type.byteSize());
    }

    /** Notes that its steps will not be queued, since its group has failed or is about to. */
    public void abandon() {
        abandoned = true;
    }

    public boolean isAbandoned() {
        return abandoned;
    }

    /** Needs the rank's lock. */
    void settle() {
        drained.countDown();
        markDone();
    }

    /** Ends the waits for a failed call that has yet to drain. Needs the rank's lock. */
    void endRequest() {
        markDone();
    }
}
