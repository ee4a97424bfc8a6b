package io.p2pcomm.internal.engine;

import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.locks.LockSupport;

/**
 * Decides which thread makes progress, and how it idles.
 *
 * <p>A thread that waits drives the engine itself, since a hand-over costs many times a small message's latency. It holds
 * the lock throughout and steps aside for any thread that wants it. Further waiters park. A background thread drives
 * when operations are in flight and nobody waits, and otherwise looks in once a tick, so that a rank which is busy
 * elsewhere still answers.
 */
@SuppressWarnings("ThreadPriorityCheck") // Yielding is for speed only.
final class Driver {
    enum Outcome {
        DONE,
        TIMED_OUT,
        INTERRUPTED,
        RELEASED
    }

    static final long TICK_NANOS = 50_000_000;

    /** Idle turns between looks at the clock and at the links that nothing is expected from. */
    private static final int TURNS_PER_SWEEP = 64;

    private static final long SPIN_NANOS = 50_000;

    /** A yield that returns sooner found no other thread that wanted the core. */
    private static final long LONE_YIELD_NANOS = 3000;

    private static final long YIELD_NANOS = 2_000_000;

    /** For the background thread, which takes a core from somebody who has work. */
    private static final long BRIEF_YIELD_NANOS = 100_000;

    private static final long NAP_NANOS = 200_000;
    private static final int NAPS = 5;
    private static final long DEVICE_POLL_NANOS = 5_000_000;

    private final Engine engine;
    private final RankLock lock;
    private final Thread background;
    private final boolean crowded;
    private final AtomicInteger contenders = new AtomicInteger();
    private volatile boolean asleep;
    private volatile boolean tickDue;
    private volatile boolean backgroundParked;
    private volatile boolean stopped;

    /** Whether a caller's thread is driving, though it may have stepped aside. */
    private boolean driving;

    /** Whether the last yield let another thread run. That may be the awaited peer, whom spinning would hold up. */
    private boolean coreContested;

    Driver(Engine engine, RankLock lock) {
        this.engine = engine;
        this.lock = lock;
        this.crowded = engine.tuning.crowdedHere();
        this.background = Thread.ofPlatform()
                .name("p2pcomm-progress-" + engine.rank)
                .daemon()
                .unstarted(this::runBackground);
    }

    void start() {
        background.start();
    }

    void enter() {
        if (!lock.tryLock()) {
            contend();
        }
    }

    private void contend() {
        contenders.incrementAndGet();
        wake();
        lock.lock();
        contenders.decrementAndGet();
    }

    /** Makes a sleeping driver look again. Any thread may call. */
    void wake() {
        if (asleep) {
            engine.poller.wakeup();
        }
    }

    void leave() {
        boolean handOver = false;
        try {
            if (!stopped && lock.getHoldCount() == 1) {
                tickIfDue();
                engine.wrapUp();
                handOver = !driving && engine.hasWork();
            }
        } finally {
            lock.unlock();
        }
        if (handOver && backgroundParked) {
            backgroundParked = false;
            LockSupport.unpark(background);
        }
    }

    /** Waits for an operation. Needs the lock, held once, and has it again on return. */
    Outcome await(Op op, long deadline) {
        if (lock.getHoldCount() > 1) {
            throw new IllegalStateException("a reduction operator must not wait for the communicator");
        }
        Outcome outcome = Outcome.TIMED_OUT;
        if (!driving) {
            driving = true;
            try {
                outcome = drive(op, deadline);
            } finally {
                driving = false;
            }
        }
        if (outcome == Outcome.TIMED_OUT && !op.done && Deadlines.nanosLeft(deadline) > 0) {
            Completion completion = op.completion();
            leave();
            try {
                outcome = completion.park(deadline);
            } finally {
                enter();
            }
        }
        return op.done ? Outcome.DONE : outcome;
    }

    /** A virtual thread returns early, as if timed out, rather than block its carrier. */
    private Outcome drive(Op op, long deadline) {
        int idleTurns = 0;
        long idleSince = 0;
        while (true) {
            int work = engine.turn();
            if (op.done) {
                return Outcome.DONE;
            }
            if (work > 0) {
                idleTurns = 0;
            } else if (++idleTurns % TURNS_PER_SWEEP != 0 && idleTurns < TURNS_PER_SWEEP && !crowded) {
                Thread.onSpinWait();
                continue;
            }
            engine.messenger.wakePeers();
            Outcome early = interruption(op, deadline);
            if (early != Outcome.DONE || op.done) {
                return early;
            }
            if (work > 0) {
                continue;
            }
            long now = System.nanoTime();
            if (idleTurns == (crowded ? 1 : TURNS_PER_SWEEP)) {
                idleSince = now;
            }
            long idle = now - idleSince;
            long spinNanos = crowded || coreContested ? 0 : SPIN_NANOS;
            // Its yield would leave the lock with a thread that has no carrier.
            if (idle >= spinNanos && Thread.currentThread().isVirtual()) {
                return Outcome.TIMED_OUT;
            }
            if (idle(idle, spinNanos, YIELD_NANOS, deadline)) {
                idleTurns = 0;
            }
        }
    }

    /** Serves other threads and the clock, and returns {@code DONE} unless the wait has to end early. */
    private Outcome interruption(Op op, long deadline) {
        if (contenders.get() > 0) {
            lock.unlock();
            while (contenders.get() > 0 && !lock.isLocked()) {
                Thread.yield();
            }
            enter();
        }
        if (op.done) {
            return Outcome.DONE;
        }
        tickIfDue();
        if (Thread.currentThread().isInterrupted()) {
            return Outcome.INTERRUPTED;
        }
        if (op.completion != null && op.completion.takeRelease()) {
            return Outcome.RELEASED;
        }
        return Deadlines.nanosLeft(deadline) <= 0 ? Outcome.TIMED_OUT : Outcome.DONE;
    }

    /** Passes a moment by spinning, yielding or sleeping, as the idle time calls for. Returns whether work turned up. */
    private boolean idle(long idleNanos, long spinNanos, long yieldNanos, long deadline) {
        if (idleNanos < spinNanos) {
            Thread.onSpinWait();
            return engine.sweep() > 0;
        }
        if (idleNanos < yieldNanos) {
            long before = System.nanoTime();
            Thread.yield();
            coreContested = System.nanoTime() - before > LONE_YIELD_NANOS;
            return idleNanos > BRIEF_YIELD_NANOS && engine.sweep() > 0;
        }
        // No descriptor announces the end of a device's work.
        long limit = engine.waitsForDevice() ? Math.min(idleNanos / 8, DEVICE_POLL_NANOS) : TICK_NANOS;
        return sleep(Math.min(limit, Deadlines.nanosLeft(deadline)));
    }

    private boolean sleep(long nanos) {
        asleep = true;
        engine.announceSleep(true);
        int work = engine.sweep() + engine.turn();
        if (work == 0 && contenders.get() == 0 && nanos > 0) {
            engine.messenger.wakePeers();
            engine.poller.poll(nanos);
        }
        engine.announceSleep(false);
        asleep = false;
        return work + engine.sweep() > 0;
    }

    private void tickIfDue() {
        if (tickDue) {
            tickDue = false;
            engine.tick();
        }
    }

    private void runBackground() {
        long nextTick = System.nanoTime();
        int naps = 0;
        while (!stopped) {
            long now = System.nanoTime();
            if (now - nextTick >= 0) {
                tickDue = true;
                nextTick = now + TICK_NANOS;
            }
            // Set before the lock is tried: if that fails, its holder has yet to leave, and will see this.
            backgroundParked = naps == 0;
            boolean more = lock.tryLock() && driveInBackground(nextTick);
            if (more || naps > 0) {
                // Callers that come and go would otherwise pay for a wake-up each time.
                naps = more ? NAPS : naps - 1;
                backgroundParked = false;
                LockSupport.parkNanos(more && contenders.get() == 0 && !displaced ? 0 : NAP_NANOS);
            } else {
                LockSupport.parkNanos(nextTick - System.nanoTime());
                naps = backgroundParked ? 0 : NAPS;
            }
        }
    }

    /** Whether the background thread last stopped because a caller wanted the lock. Only it uses this. */
    private boolean displaced;

    /** Drives until the work ends, a caller comes or a tick is due. Unlocks, and returns whether work is left. */
    private boolean driveInBackground(long until) {
        try {
            if (stopped || driving) {
                return false;
            }
            tickIfDue();
            long idleSince = System.nanoTime();
            for (long now = idleSince;
                    engine.hasWork() && contenders.get() == 0 && now - until < 0;
                    now = System.nanoTime()) {
                int work = engine.turn();
                engine.messenger.wakePeers();
                if (work > 0 || (engine.hasWork() && idle(now - idleSince, 0, BRIEF_YIELD_NANOS, until))) {
                    idleSince = System.nanoTime();
                }
            }
            displaced = contenders.get() > 0;
            engine.wrapUp();
            return engine.hasWork();
        } catch (RuntimeException | Error fault) {
            // Without this thread there would be no heartbeat and no timeout.
            engine.verdicts.onFault(fault);
            return true;
        } finally {
            lock.unlock();
        }
    }

    /** Ends all progress. Needs the lock. */
    void stop() {
        stopped = true;
        LockSupport.unpark(background);
    }

    /** Waits for the background thread to end, if it has been stopped. */
    void join() {
        boolean interrupted = Thread.interrupted();
        while (stopped && background.isAlive()) {
            try {
                background.join();
            } catch (InterruptedException e) {
                interrupted = true;
            }
        }
        if (interrupted) {
            Thread.currentThread().interrupt();
        }
    }
}
