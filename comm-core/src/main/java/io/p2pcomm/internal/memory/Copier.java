package io.p2pcomm.internal.memory;

import java.lang.invoke.VarHandle;
import org.jspecify.annotations.Nullable;

/**
 * Copies host memory with the {@link Store} that has lately been cheapest. Each use has its own copier, as the cost depends
 * on which caches hold the two ends. For one thread at a time.
 */
public final class Copier {
    /** Up to this size, no kind of store repays the call of C. */
    private static final long SHORT_BYTES = 2048;

    /** A longer copy is cut up, so that a trial of a slow kind of store is brief. */
    private static final long PIECE_BYTES = 128 << 10;

    /** A buffer of this size hardly stays in the caches, so streaming into it costs its reader little. */
    private static final long UNCACHED_BYTES = 8 << 20;

    private final NativeLoops loops;
    private final long streamsFromBytes;

    /** By the leading zeros of the length, as the cost of a byte depends on that; first those that may not stream. */
    private final @Nullable StoreChoice[] choices = new StoreChoice[2 * Long.SIZE];

    private Copier(NativeLoops loops, long streamsFromBytes) {
        this.loops = loops;
        this.streamsFromBytes = streamsFromBytes;
    }

    /** For bytes that another rank reads next. */
    public static Copier toPeers(NativeLoops loops) {
        return new Copier(loops, 0);
    }

    /** For bytes that this rank reads next. */
    public static Copier toSelf(NativeLoops loops) {
        return new Copier(loops, UNCACHED_BYTES);
    }

    /** As {@link Memory#copy}, for runs that do not overlap. */
    public void copy(Memory from, long fromAt, Memory to, long toAt, long bytes) {
        if (bytes > SHORT_BYTES && loops.reaches(from, bytes) && loops.reaches(to, bytes)) {
            copyPieces(from, fromAt, to, toAt, bytes);
        } else if (bytes > SHORT_BYTES && (from.isConcatenation() || to.isConcatenation())) {
            copyRuns(from, fromAt, to, toAt, bytes);
        } else {
            Memory.copy(from, fromAt, to, toAt, bytes);
        }
    }

    private void copyRuns(Memory from, long fromAt, Memory to, long toAt, long bytes) {
        long done = 0;
        while (done < bytes) {
            Memory source = from.run(fromAt + done, to.runBytes(toAt + done, bytes - done));
            copy(source, 0, to.run(toAt + done, source.bytes()), 0, source.bytes());
            done += source.bytes();
        }
    }

    /** Whether it has more than one kind of store, and so learns where the readers are. */
    public boolean choosesStores() {
        return loops.isPresent();
    }

    /** Whether the readers of copies of this length seem to share no cache with this rank. */
    public boolean readersAreFar(long bytes) {
        return choiceFor(Math.min(bytes, PIECE_BYTES), true).isCheaper(Store.STREAMING, Store.PLAIN);
    }

    private void copyPieces(Memory from, long fromAt, Memory to, long toAt, long bytes) {
        for (long done = 0; done < bytes; done += PIECE_BYTES) {
            long length = Math.min(PIECE_BYTES, bytes - done);
            StoreChoice choice = choiceFor(length, to.bytes() >= streamsFromBytes);
            Store store = choice.next();
            boolean timed = choice.isTimed();
            long start = timed ? settledTime() : 0;
            if (store == Store.PLAIN) {
                Memory.copy(from, fromAt + done, to, toAt + done, length);
            } else {
                loops.copy(store, from, fromAt + done, to, toAt + done, length);
            }
            if (timed) {
                choice.record(store, settledTime() - start, length);
            }
        }
    }

    /** The clock does not wait for stores that are still on their way. */
    private static long settledTime() {
        VarHandle.fullFence();
        return System.nanoTime();
    }

    private StoreChoice choiceFor(long length, boolean mayStream) {
        int index = Long.numberOfLeadingZeros(length) + (mayStream ? Long.SIZE : 0);
        StoreChoice choice = choices[index];
        if (choice == null) {
            choice = new StoreChoice(mayStream);
            choices[index] = choice;
        }
        return choice;
    }
}
