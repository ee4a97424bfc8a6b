package io.p2pcomm.internal.device;

import io.p2pcomm.internal.memory.Memory;
import io.p2pcomm.internal.memory.Pending;
import java.util.ArrayList;

/** Work on concatenated memory, which a device can only be given one contiguous run at a time. */
final class PiecewiseWork implements Pending {
    @FunctionalInterface
    interface RunStarter {
        Pending start(Memory left, Memory right, Memory into);
    }

    private final ArrayList<Pending> pieces = new ArrayList<>();

    /** How many have been seen to end. */
    private int ended;

    private PiecewiseWork() {}

    /** Cuts three equally long memories wherever a part of any ends. */
    static Pending start(Memory left, Memory right, Memory into, RunStarter starter) {
        if (!left.isConcatenation() && !right.isConcatenation() && !into.isConcatenation()) {
            return starter.start(left, right, into);
        }
        PiecewiseWork work = new PiecewiseWork();
        try {
            long done = 0;
            while (done < into.bytes()) {
                long length = Memory.sharedRun(left, done, right, done, into, done, into.bytes() - done);
                // First, so that a full heap cannot lose a piece that has started.
                work.pieces.ensureCapacity(work.pieces.size() + 1);
                work.pieces.add(starter.start(left.run(done, length), right.run(done, length), into.run(done, length)));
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
        while (ended < pieces.size() && pieces.get(ended).isDone()) {
            ended++;
        }
        return ended == pieces.size();
    }

    @Override
    public void await() {
        for (; ended < pieces.size(); ended++) {
            pieces.get(ended).await();
        }
    }

    @Override
    public void settle() {
        for (; ended < pieces.size(); ended++) {
            pieces.get(ended).settle();
        }
    }
}
