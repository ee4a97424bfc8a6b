package io.p2pcomm.internal.engine.progress;

import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.locks.ReentrantLock;

/** Guards all of one rank's state, its sockets included. A thread that holds it for long steps aside for the others. */
@SuppressWarnings("ThreadPriorityCheck") // Yielding is for speed only.
public final class RankLock extends ReentrantLock {
    private static final long serialVersionUID = 1;

    /** How long a thread waits for another that should take the lock, but may be virtual and have no carrier. */
    private static final long HANDOVER_NANOS = 2_000_000;

    private final AtomicInteger contenders = new AtomicInteger();

    /** Creates a lock that nobody holds. */
    public RankLock() {}

    public boolean isHeldBy(Thread thread) {
        return getOwner() == thread;
    }

    /** Whether another thread is waiting for the lock. */
    boolean isWanted() {
        return contenders.get() > 0;
    }

    /** Waits for the lock. {@code wakeHolder} runs once the holder can see that the lock is wanted. */
    void contend(Runnable wakeHolder) {
        contenders.incrementAndGet();
        try {
            wakeHolder.run();
            if (Thread.currentThread().isVirtual()) {
                lock();
            } else {
                barge();
            }
        } finally {
            contenders.decrementAndGet();
        }
    }

    /** Only the first in the queue is woken, and it may have no carrier to run on, so this thread keeps trying too. */
    private void barge() {
        boolean interrupted = false;
        for (boolean held = false; !held; ) {
            try {
                held = tryLock(HANDOVER_NANOS, TimeUnit.NANOSECONDS);
            } catch (InterruptedException | OutOfMemoryError e) {
                interrupted |= e instanceof InterruptedException;
            }
        }
        if (interrupted) {
            Thread.currentThread().interrupt();
        }
    }

    /** Unlocks, and gives a waiting thread a moment to take the lock. Returns false if none did. */
    boolean handOver() {
        unlock();
        long start = System.nanoTime();
        while (isWanted() && !isLocked()) {
            if (System.nanoTime() - start > HANDOVER_NANOS) {
                return false;
            }
            Thread.yield();
        }
        return true;
    }
}
