package io.p2pcomm.internal.engine.progress;

import io.p2pcomm.internal.memory.Words;

/**
 * Knows whether a rank that waits may keep its core. If another thread wants it, that may be the awaited peer, which
 * spinning would hold up. That is always so on a crowded host, and elsewhere while the JVM's compiler takes a core.
 */
public final class Core {
    /** How long a call on the short path spins, before the progress loop takes over. */
    private static final long SPIN_NANOS = 10_000;

    /** The same for one that yields. */
    private static final long YIELD_NANOS = 100_000;

    /** A yield that returns sooner found no other thread that wanted the core. */
    private static final long LONE_YIELD_NANOS = 3000;

    /** Reading the clock delays a look, so a spin does that only after so many. */
    private static final int LOOKS = 64;

    private final boolean crowded;
    private boolean contested;

    /** @param crowded whether this host has more ranks than cores */
    public Core(boolean crowded) {
        this.crowded = crowded;
    }

    boolean isCrowded() {
        return crowded;
    }

    public boolean isShared() {
        return crowded || contested;
    }

    /**
     * Waits a moment for a peer to change a flag from the value that was seen. Returns for how long it yielded, which can
     * be a whole time slice, and so counts as waiting.
     */
    public long awaitChange(long flag, long seen) {
        if (isShared()) {
            return yieldUntilChanged(flag, seen);
        }
        for (long start = 0; !changesSoon(flag, seen); ) {
            long now = System.nanoTime();
            if (start == 0) {
                start = now;
            } else if (now - start >= SPIN_NANOS) {
                break;
            }
        }
        return 0;
    }

    private static boolean changesSoon(long flag, long seen) {
        for (int look = 0; look < LOOKS; look++) {
            if (Words.getAcquire(flag) != seen) {
                return true;
            }
            Thread.onSpinWait();
        }
        return false;
    }

    private long yieldUntilChanged(long flag, long seen) {
        // A virtual thread's yield would leave the rank's lock with a thread that has no carrier.
        if (Thread.currentThread().isVirtual()) {
            return 0;
        }
        long start = System.nanoTime();
        long now = start;
        do {
            now = yieldOnce(now);
        } while (Words.getAcquire(flag) == seen && now - start < YIELD_NANOS);
        return now - start;
    }

    /** Takes the time before, and returns the time afterwards. */
    @SuppressWarnings("ThreadPriorityCheck") // Yielding is for speed only.
    long yieldOnce(long before) {
        Thread.yield();
        long after = System.nanoTime();
        contested = after - before > LONE_YIELD_NANOS;
        return after;
    }
}
