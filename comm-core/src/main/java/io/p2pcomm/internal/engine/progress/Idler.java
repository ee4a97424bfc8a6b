package io.p2pcomm.internal.engine.progress;

import io.p2pcomm.internal.transport.Poller;

/** Passes the time for the driving thread while it has nothing to do: it spins, then yields, then sleeps on the poller. */
final class Idler {
    private static final long SPIN_NANOS = 50_000;

    private static final long YIELD_NANOS = 2_000_000;

    /** For the background thread, which takes a core from a thread that has work. */
    private static final long BRIEF_YIELD_NANOS = 100_000;

    private final Progress progress;
    private final Poller poller;
    private final RankLock lock;
    private final Core core;
    private final long longestSleepNanos;
    private volatile boolean asleep;

    Idler(Progress progress, Poller poller, RankLock lock, Core core, long longestSleepNanos) {
        this.progress = progress;
        this.poller = poller;
        this.lock = lock;
        this.core = core;
        this.longestSleepNanos = longestSleepNanos;
    }

    /** Makes the driving thread, if it sleeps, look again. Any thread may call. */
    void wake() {
        if (asleep) {
            poller.wakeup();
        }
    }

    /** For how long a caller's thread spins before it gives up its core. */
    long spinNanos() {
        return core.isShared() ? 0 : SPIN_NANOS;
    }

    /** Passes a moment on a caller's thread that has been idle for so long. Returns whether work turned up. */
    boolean idleAsCaller(long idleNanos, long deadline) {
        return idle(idleNanos, spinNanos(), YIELD_NANOS, deadline);
    }

    boolean idleInBackground(long idleNanos, long deadline) {
        return idle(idleNanos, 0, BRIEF_YIELD_NANOS, deadline);
    }

    private boolean idle(long idleNanos, long spinNanos, long yieldNanos, long deadline) {
        if (idleNanos < spinNanos) {
            Thread.onSpinWait();
            return progress.sweep() > 0;
        }
        if (idleNanos < yieldNanos) {
            core.yieldOnce(System.nanoTime());
            return idleNanos > BRIEF_YIELD_NANOS && progress.sweep() > 0;
        }
        long poll = progress.pollNanos();
        long limit = poll > 0 ? Math.min(idleNanos / 8, poll) : longestSleepNanos;
        return sleep(Math.min(limit, Deadlines.nanosLeft(deadline)));
    }

    private boolean sleep(long nanos) {
        int work;
        asleep = true;
        try {
            progress.announceSleep(true);
            // Whatever came before the announcement has woken nobody, so look once more.
            work = progress.sweep() + progress.turn();
            if (work == 0 && !lock.isWanted() && nanos > 0) {
                progress.wakePeers();
                poller.poll(nanos);
            }
        } finally {
            asleep = false;
            progress.announceSleep(false);
        }
        return work + progress.sweep() > 0;
    }
}
