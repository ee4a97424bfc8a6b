package io.p2pcomm.internal.engine;

import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.Executor;
import java.util.concurrent.SynchronousQueue;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.TimeUnit;

/**
 * Completes callers' futures, and so runs their callbacks, which must not hold up the thread that keeps the rank alive. A
 * callback may block on the communicator, so none waits for another: beyond a few at once they get virtual threads.
 * Thread-safe.
 */
final class CallbackThreads implements Executor {
    private static final int PLATFORM_THREADS = 16;
    private static final long IDLE_SECONDS = 60;

    private final ThreadPoolExecutor pool;

    /** Tasks for which the system had no thread to give. */
    private final Queue<Runnable> backlog = new ConcurrentLinkedQueue<>();

    CallbackThreads(int rank) {
        String name = "p2pcomm-callback-" + rank;
        this.pool = new ThreadPoolExecutor(
                0,
                PLATFORM_THREADS,
                IDLE_SECONDS,
                TimeUnit.SECONDS,
                new SynchronousQueue<>(),
                Thread.ofPlatform().name(name).daemon().factory(),
                (task, _) -> Thread.ofVirtual().name(name).start(task));
    }

    /** It runs while a group's calls are being ended, which a limit on threads must not break off. */
    @Override
    public void execute(Runnable task) {
        try {
            pool.execute(task);
        } catch (OutOfMemoryError noThread) {
            backlog.add(task);
        }
    }

    void retryBacklog() {
        for (int left = backlog.size(); left > 0; left--) {
            execute(backlog.remove());
        }
    }

    /** Later tasks all get virtual threads. */
    void shutDown() {
        pool.shutdown();
        retryBacklog();
    }
}
