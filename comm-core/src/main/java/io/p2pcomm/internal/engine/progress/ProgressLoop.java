package io.p2pcomm.internal.engine.progress;

import io.p2pcomm.internal.memory.Words;
import io.p2pcomm.internal.transport.Poller;
import java.lang.ref.WeakReference;
import java.util.concurrent.locks.LockSupport;
import java.util.function.BooleanSupplier;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * Decides which thread makes progress, or "drives".
 *
 * <p>A thread that waits drives the engine itself, since a hand-over costs many times a small message's latency. It holds
 * the rank's lock throughout and steps aside for any thread that wants it. Further waiters park. A background thread
 * drives when calls are in flight and nobody waits, and otherwise looks in once a tick, so that a rank which is busy
 * elsewhere still answers.
 *
 * <p>Whatever the work throws, on any of these threads, goes to the {@link ErrorBoundary}.
 */
public final class ProgressLoop {
    public static final long TICK_NANOS = 50_000_000;

    /** Idle turns between looks at the clock and at the links that nothing is expected from. */
    private static final int TURNS_PER_SWEEP = 64;

    /** A shorter wait is not timed, unless the host is crowded and every wait is a long one. */
    private static final long UNTIMED_NANOS = 20_000;

    private static final long NAP_NANOS = 200_000;
    private static final int NAPS = 5;

    /** How long the driving thread keeps the lock after a thread that wanted it did not come for it. */
    private static final long KEEP_NANOS = 2_000_000;

    private final Progress progress;
    private final RankLock lock;
    private final Conditions conditions;
    private final ErrorBoundary boundary;
    private final Poller poller;
    private final Idler idler;
    private final Runnable wakeDriver;
    private final Thread background;
    private final boolean crowded;
    private final WeakReference<ProgressLoop> weakSelf = new WeakReference<>(this);
    private volatile boolean tickDue;
    private volatile boolean backgroundParked;
    private volatile boolean stopped;

    /** Whether a caller's thread is driving, though it may have stepped aside. */
    private boolean driving;

    private int waiters;

    /** False if there was nothing to drive when the lock was last let go. */
    private boolean hadWork = true;

    /** Written without the lock, as it is only for people to look at. */
    private Thread lastCaller = Thread.currentThread();

    private long keepUntil = System.nanoTime();

    /** Whether the background thread last stopped because a caller wanted the lock. Only that thread uses this. */
    private boolean displaced;

    /** Creates a loop whose background thread has yet to {@link #start}. */
    public ProgressLoop(
            int rank,
            Progress progress,
            RankLock lock,
            Poller poller,
            Conditions conditions,
            ErrorBoundary boundary,
            Core core) {
        this.progress = progress;
        this.lock = lock;
        this.poller = poller;
        this.conditions = conditions;
        this.boundary = boundary;
        this.crowded = core.isCrowded();
        this.idler = new Idler(progress, poller, lock, core, TICK_NANOS);
        this.wakeDriver = idler::wake;
        this.background =
                Thread.ofPlatform().name("p2pcomm-progress-" + rank).daemon().unstarted(this::runBackground);
    }

    /** For what may be kept for long after the rank has shut down. The background thread keeps the loop until then. */
    public WeakReference<ProgressLoop> weakly() {
        return weakSelf;
    }

    public void start() {
        background.start();
    }

    /** Whether this thread holds the lock. Seen from a public method, that means a reduction operator is calling. */
    public boolean isInside() {
        return lock.isHeldBy(Thread.currentThread());
    }

    /** Throws if a reduction operator is calling, as the engine is then in the middle of a step. */
    public void refuseReentry() {
        if (isInside()) {
            throw new IllegalStateException("a reduction operator must not call the communicator");
        }
        // Every public call passes here. The comparison spares a garbage collector's barrier.
        if (!lastCaller.equals(Thread.currentThread())) {
            lastCaller = Thread.currentThread();
        }
    }

    /** The thread that last called the library. */
    public Thread lastCaller() {
        return lastCaller;
    }

    /** Whether any thread is in {@link #await}. Needs the lock. */
    public boolean hasWaiters() {
        return waiters > 0;
    }

    /** As {@link #enter}, after {@link #refuseReentry}. */
    public void enterFromOutside() {
        refuseReentry();
        enter();
    }

    /** Takes the lock, with no error left to deal with. If this throws, it has not taken the lock. */
    public void enter() {
        acquire();
        if (boundary.isTripped() && lock.holds() == 1) {
            try {
                boundary.recover(progress);
            } catch (RuntimeException | Error stuck) {
                lock.unlock();
                throw stuck;
            }
        }
    }

    private void acquire() {
        if (!lock.tryLock()) {
            lock.contend(wakeDriver);
        }
        try {
            lock.reportTakeOver(boundary);
        } catch (StackOverflowError overflow) {
            lock.stranded = overflow;
            throw overflow;
        }
    }

    /** Lets go of the lock, and leaves unfinished work to the background thread. It throws only if the stack is full, and has then not let go: see {@link RankLock#stranded}. */
    public void leave() {
        leave(true);
    }

    /** As {@link #leave()}. A caller that has begun nothing which outlasts its call spares the search for such work. */
    public void leave(boolean mayHaveBegunWork) {
        // A full stack may have kept a waiting thread from taking the lock back.
        if (!isInside()) {
            return;
        }
        boolean handOver = false;
        try {
            if (!stopped && lock.holds() == 1) {
                if (mayHaveBegunWork || hadWork || tickDue) {
                    if (!boundary.isTripped()) {
                        tickIfDue();
                        wrapUp();
                    }
                    hadWork = hasWork();
                    handOver = hadWork && !driving;
                } else {
                    progress.wakePeers();
                }
            }
        } catch (RuntimeException | Error thrown) {
            // The caller's own call has ended, and its outcome stands. The next thread deals with this.
            boundary.record(thrown);
            hadWork = true;
            handOver = true;
        } finally {
            lock.unlock();
        }
        if (handOver) {
            try {
                // The background thread sets its flag and then tries the lock, so one of the two sees the other's
                // store.
                Words.fenceStores();
                if (backgroundParked) {
                    backgroundParked = false;
                    LockSupport.unpark(background);
                }
            } catch (StackOverflowError _) {
                // It looks in at its next tick.
            }
        }
    }

    /** Runs an action under the lock. An exception is the action's answer to the caller; an error aborts the rank. */
    public <T extends @Nullable Object> T locked(Supplier<T> action) {
        boolean outermost = !isInside();
        enter();
        try {
            return action.get();
        } catch (Error error) {
            contain(error);
            throw error;
        } finally {
            try {
                leave();
            } catch (StackOverflowError overflow) {
                if (outermost) {
                    lock.stranded = overflow;
                }
            }
        }
    }

    public void locked(Runnable action) {
        boolean outermost = !isInside();
        enter();
        try {
            action.run();
        } catch (Error error) {
            contain(error);
            throw error;
        } finally {
            try {
                leave();
            } catch (StackOverflowError overflow) {
                if (outermost) {
                    lock.stranded = overflow;
                }
            }
        }
    }

    /** Aborts the rank because of something thrown under the lock. On return every call has ended. */
    public void contain(Throwable thrown) {
        boundary.record(thrown);
        recoverIfOutermost();
    }

    /** A thread that holds the lock twice is in the middle of a step, and leaves the error to its outer self. */
    private void recoverIfOutermost() {
        if (!stopped && isInside() && lock.holds() == 1) {
            boundary.recover(progress);
        }
    }

    /** Does work that has no answer for the caller, so that whatever it throws aborts the rank. Needs the lock. */
    public void guarded(Runnable work) {
        try {
            work.run();
        } catch (RuntimeException | Error thrown) {
            boundary.record(thrown);
        }
        recoverIfOutermost();
    }

    /** Ends the driving thread's current or next sleep. Any thread may call. */
    public void wakeUp() {
        poller.wakeup();
    }

    /** Waits until something is true. Needs the lock, which it may let go meanwhile. */
    public WaitOutcome awaitCondition(BooleanSupplier holds, long deadline) {
        if (holds.getAsBoolean()) {
            return WaitOutcome.DONE;
        }
        Awaitable condition = conditions.add(holds);
        try {
            return await(condition, deadline);
        } finally {
            conditions.remove(condition);
        }
    }

    /** Waits for something. Needs the lock, held once, and has it again on return. */
    public WaitOutcome await(Awaitable awaited, long deadline) {
        if (lock.holds() > 1) {
            throw new IllegalStateException("a reduction operator must not wait for the communicator");
        }
        while (true) {
            try {
                waiters++;
                try {
                    awaited.onWaiters(1);
                    return driveOrPark(awaited, deadline);
                } finally {
                    waiters--;
                    awaited.onWaiters(-1);
                }
            } catch (RuntimeException | Error thrown) {
                contain(thrown);
                if (!isInside()) {
                    throw thrown;
                }
            }
            if (awaited.isDone() || stopped || Deadlines.nanosLeft(deadline) <= 0) {
                return awaited.isDone() ? WaitOutcome.DONE : WaitOutcome.TIMED_OUT;
            }
        }
    }

    private WaitOutcome driveOrPark(Awaitable awaited, long deadline) {
        WaitOutcome outcome = null;
        if (!driving) {
            driving = true;
            try {
                outcome = drive(awaited, deadline);
            } finally {
                driving = false;
            }
        }
        if (outcome == null) {
            Completion completion = awaited.completion();
            leave();
            try {
                outcome = completion.park(deadline);
            } finally {
                acquire();
            }
            recoverIfTripped();
        }
        return awaited.isDone() ? WaitOutcome.DONE : outcome;
    }

    /** Returns null if this is a virtual thread that should park, rather than block its carrier or keep the lock. */
    private @Nullable WaitOutcome drive(Awaitable awaited, long deadline) {
        int idleTurns = 0;
        long idleSince = 0;
        boolean sampled = false;
        while (true) {
            int work = progress.turn();
            recoverIfTripped();
            if (awaited.isDone()) {
                return WaitOutcome.DONE;
            }
            if (work > 0) {
                idleTurns = 0;
            } else if (++idleTurns < TURNS_PER_SWEEP && !crowded) {
                Thread.onSpinWait();
                continue;
            }
            progress.wakePeers();
            if (lock.isWanted() && !stepAside()) {
                return null;
            }
            WaitOutcome outcome = checkWait(awaited, deadline);
            if (outcome != null) {
                return outcome;
            }
            if (work > 0) {
                continue;
            }
            long now = System.nanoTime();
            if (idleTurns == (crowded ? 1 : TURNS_PER_SWEEP)) {
                idleSince = now;
                sampled = false;
            }
            long idle = now - idleSince;
            if (!sampled && (idle >= UNTIMED_NANOS || idler.spinNanos() == 0)) {
                sampled = true;
                progress.sampleWaits(now);
            }
            // Its yield would leave the lock with a thread that has no carrier.
            if (idle >= idler.spinNanos() && Thread.currentThread().isVirtual()) {
                return null;
            }
            if (idler.idleAsCaller(idle, deadline)) {
                idleTurns = 0;
            }
        }
    }

    /** Does a tick if one is due, and returns how the wait ends, or null if it goes on. */
    private @Nullable WaitOutcome checkWait(Awaitable awaited, long deadline) {
        if (!awaited.isDone()) {
            tickIfDue();
        }
        if (awaited.isDone()) {
            return WaitOutcome.DONE;
        }
        if (Thread.currentThread().isInterrupted()) {
            return WaitOutcome.INTERRUPTED;
        }
        if (awaited.takeRelease()) {
            return WaitOutcome.RELEASED;
        }
        return Deadlines.nanosLeft(deadline) <= 0 ? WaitOutcome.TIMED_OUT : null;
    }

    /** Lets a thread that wants the lock have it for a moment. Returns false if this thread should park instead. */
    private boolean stepAside() {
        if (System.nanoTime() - keepUntil < 0) {
            return true;
        }
        if (Thread.currentThread().isVirtual()) {
            // It might not get a carrier again, and no other thread drives while it is marked as driving.
            return false;
        }
        hadWork = true;
        boolean taken;
        try {
            taken = lock.handOver();
        } finally {
            if (!isInside()) {
                acquire();
            }
        }
        if (!taken) {
            keepUntil = System.nanoTime() + KEEP_NANOS;
        }
        recoverIfTripped();
        return true;
    }

    private void recoverIfTripped() {
        if (boundary.isTripped()) {
            boundary.recover(progress);
        }
    }

    private void tickIfDue() {
        if (tickDue) {
            tickDue = false;
            progress.tick();
        }
    }

    /** What has to be done before the lock is let go. */
    private void wrapUp() {
        if (!conditions.isEmpty()) {
            conditions.test();
        }
        progress.wakePeers();
    }

    private boolean hasWork() {
        return progress.hasWork() || !conditions.isEmpty() || boundary.isTripped();
    }

    /** Nothing outside {@link #driveInBackground} allocates, so that a full heap cannot end this thread. */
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
                LockSupport.parkNanos(more && !lock.isWanted() && !displaced ? 0 : NAP_NANOS);
            } else {
                LockSupport.parkNanos(nextTick - System.nanoTime());
                naps = backgroundParked ? 0 : NAPS;
            }
        }
    }

    /** Drives until the work ends, a caller comes or a tick is due. Unlocks, and returns whether to come back soon. */
    private boolean driveInBackground(long until) {
        try {
            hadWork = true;
            lock.reportTakeOver(boundary);
            if (stopped || driving || boundary.tryRecover(progress) != null) {
                return false;
            }
            tickIfDue();
            long idleSince = System.nanoTime();
            for (long now = idleSince; hasWork() && !boundary.isTripped() && now - until < 0; now = System.nanoTime()) {
                int work = progress.turn();
                progress.wakePeers();
                // Asked only after a turn, since the thread that wants the lock may be virtual and never come.
                if (lock.isWanted()) {
                    break;
                }
                if (work == 0) {
                    progress.sampleWaits(System.nanoTime());
                }
                if (work > 0 || (hasWork() && idler.idleInBackground(now - idleSince, until))) {
                    idleSince = System.nanoTime();
                }
            }
            displaced = lock.isWanted();
            wrapUp();
            return hasWork();
        } catch (RuntimeException | Error thrown) {
            boundary.record(thrown);
            displaced = true;
            return true;
        } finally {
            lock.unlock();
        }
    }

    /** Ends all progress, and the waits of other threads. Needs the lock. */
    public void stop() {
        stopped = true;
        LockSupport.unpark(background);
        conditions.releaseAll();
    }

    /** Waits for the background thread to end, if it has been stopped. */
    public void join() {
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
