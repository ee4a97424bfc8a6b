package io.p2pcomm.internal.device;

import io.p2pcomm.internal.memory.Memory;
import io.p2pcomm.internal.memory.Pending;
import java.util.ArrayDeque;

/** Work on concatenated memory, which a device can only be given one contiguous run at a time. */
final class PiecewiseWork implements Pending {
    @FunctionalInterface
    interface Piece {
        Pending start(Memory left, Memory right, Memory into);
    }

    private final ArrayDeque<Pending> pieces = new ArrayDeque<>();

    private PiecewiseWork() {}

    /** Cuts three equally long memories wherever a part of any ends. */
    static Pending start(Memory left, Memory right, Memory into, Piece piece) {
        if (!left.isConcatenation() && !right.isConcatenation() && !into.isConcatenation()) {
            return piece.start(left, right, into);
        }
        PiecewiseWork work = new PiecewiseWork();
        try {
            long done = 0;
            while (done < into.bytes()) {
                long length = Memory.sharedRun(left, done, right, done, into, done, into.bytes() - done);
                work.pieces.add(piece.start(left.run(done, length), right.run(done, length), into.run(done, length)));
                done += length;
            }
        } catch (RuntimeException | Error thrown) {
            work.settle();
            throw thrown;
        }
        return work;
    }

    @Override
    public boolean isDone() {
        while (!pieces.isEmpty() && pieces.element().isDone()) {
            pieces.remove();
        }
        return pieces.isEmpty();
    }

    @Override
    public void await() {
        for (; !pieces.isEmpty(); pieces.remove()) {
            pieces.element().await();
        }
    }

    @Override
    public void settle() {
        for (; !pieces.isEmpty(); pieces.remove()) {
            pieces.element().settle();
        }
    }
}
