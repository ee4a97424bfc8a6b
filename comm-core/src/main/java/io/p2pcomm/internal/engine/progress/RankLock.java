package io.p2pcomm.internal.engine.progress;

import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicLongFieldUpdater;
import java.util.concurrent.locks.LockSupport;
import java.util.concurrent.locks.ReentrantLock;
import org.jspecify.annotations.Nullable;

/**
 * Guards all of one rank's state, its sockets included. It is reentrant. A thread that holds it for long steps aside for
 * the others.
 *
 * <p>Every call takes it, and a fence costs as much as a tenth of the shortest ones. So letting go is only a releasing
 * store, and may miss a thread that has just begun to wait. That thread looks again soon by itself.
 */
@SuppressWarnings("ThreadPriorityCheck") // Yielding is for speed only.
public final class RankLock {
    /** How long a thread waits for another that should take the lock, but may be virtual and have no carrier. */
    private static final long HANDOVER_NANOS = 2_000_000;

    private static final long FIRST_LOOK_NANOS = 20_000;
    private static final long NOBODY = 0;
    private static final AtomicLongFieldUpdater<RankLock> OWNER =
            AtomicLongFieldUpdater.newUpdater(RankLock.class, "owner");

    /**
     * Set by a holder whose stack is too full for the call that would let go, which is why it is a field. The next thread
     * takes the lock over, and has to abort the rank.
     */
    public volatile @Nullable StackOverflowError stranded;

    private final AtomicInteger contenders = new AtomicInteger();
    /** Lines up the threads that wait, so that only the first keeps looking. */
    private final ReentrantLock line = new ReentrantLock();

    private volatile @Nullable Thread firstInLine;
    private volatile @Nullable Thread deputy;
    /** The holder's id. */
    private volatile long owner;

    private int holds;
    private @Nullable StackOverflowError takenOverAfter;

    /** Creates a lock that nobody holds. */
    public RankLock() {}

    public boolean isHeldBy(Thread thread) {
        return (owner == thread.threadId() && stranded == null) || deputy == thread;
    }

    /**
     * Does work that needs the lock on behalf of its holder. The caller has to make sure that the holder touches none of the
     * rank's state meanwhile, as when it is blocked in the GPU's driver. The holder deals with what is thrown.
     */
    public void runForHolder(Runnable work, ErrorBoundary boundary) {
        deputy = Thread.currentThread();
        try {
            work.run();
        } catch (RuntimeException | Error thrown) {
            boundary.record(thrown);
        } finally {
            deputy = null;
        }
    }

    /** How often it is held. Only its holder may ask. */
    int holds() {
        return holds;
    }

    /** Whether another thread is waiting for the lock. */
    boolean isWanted() {
        return contenders.get() > 0;
    }

    public void lock() {
        if (!tryLock()) {
            contend(() -> {});
        }
    }

    boolean tryLock() {
        long self = Thread.currentThread().threadId();
        if (OWNER.compareAndSet(this, NOBODY, self)) {
            holds = 1;
            return true;
        }
        if (stranded != null) {
            return takeOver(self);
        }
        if (owner == self) {
            holds++;
            return true;
        }
        return false;
    }

    private synchronized boolean takeOver(long self) {
        StackOverflowError overflow = stranded;
        if (overflow != null) {
            owner = self;
            holds = 1;
            takenOverAfter = overflow;
            stranded = null;
        }
        return overflow != null;
    }

    /** Tells the boundary if the last holder was stranded. The new holder calls this before it touches anything. */
    void reportTakeOver(ErrorBoundary boundary) {
        if (takenOverAfter != null) {
            boundary.record(takenOverAfter);
            takenOverAfter = null;
        }
    }

    /** If this throws, the lock is still held. */
    public void unlock() {
        if (holds > 1) {
            holds--;
            return;
        }
        OWNER.lazySet(this, NOBODY);
        if (firstInLine != null) {
            try {
                LockSupport.unpark(firstInLine);
            } catch (StackOverflowError | OutOfMemoryError _) {
                // It looks again by itself.
            }
        }
    }

    /** Waits for the lock. {@code wakeHolder} runs once the holder can see that the lock is wanted. */
    @SuppressWarnings("Finally") // It throws only if it has not done its job.
    void contend(Runnable wakeHolder) {
        boolean interrupted = false;
        boolean held = false;
        contenders.incrementAndGet();
        try {
            wakeHolder.run();
            for (long nanos = FIRST_LOOK_NANOS; !tryLock(); nanos = Math.min(2 * nanos, HANDOVER_NANOS)) {
                interrupted |= Thread.interrupted();
                if (line.isHeldByCurrentThread()) {
                    LockSupport.parkNanos(nanos);
                } else {
                    interrupted |= !awaitFrontOfLine();
                }
            }
            held = true;
        } finally {
            try {
                contenders.decrementAndGet();
                if (line.isHeldByCurrentThread()) {
                    firstInLine = null;
                    line.unlock();
                }
                if (interrupted) {
                    Thread.currentThread().interrupt();
                }
            } catch (StackOverflowError overflow) {
                if (held) {
                    stranded = overflow;
                }
                throw overflow;
            }
        }
    }

    /** The first in line may have no carrier to run on, so a platform thread waits only a while. Returns false if interrupted. */
    private boolean awaitFrontOfLine() {
        try {
            if (Thread.currentThread().isVirtual()) {
                line.lock();
            } else if (!line.tryLock(HANDOVER_NANOS, TimeUnit.NANOSECONDS)) {
                return true;
            }
            firstInLine = Thread.currentThread();
        } catch (InterruptedException _) {
            return false;
        } catch (OutOfMemoryError _) {
            LockSupport.parkNanos(HANDOVER_NANOS);
        }
        return true;
    }

    /** Unlocks, and gives a waiting thread a moment to take the lock. Returns false if none did. */
    boolean handOver() {
        unlock();
        long start = System.nanoTime();
        while (isWanted() && owner == NOBODY) {
            if (System.nanoTime() - start > HANDOVER_NANOS) {
                return false;
            }
            Thread.yield();
        }
        return true;
    }
}
