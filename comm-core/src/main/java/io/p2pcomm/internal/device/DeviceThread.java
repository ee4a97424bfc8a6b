package io.p2pcomm.internal.device;

import io.p2pcomm.internal.memory.Pending;
import java.util.Objects;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.locks.LockSupport;
import java.util.function.Supplier;

/**
 * The thread on which a rank makes the driver calls that can block. They can wait for the application's longest kernel,
 * and a rank that held its lock for so long would send no heartbeat and be given up.
 *
 * <p>A blocked call may hold a lock inside the driver, behind which the quick calls would block too. So while this
 * thread is busy, quick calls queue up behind it and polls answer "not yet". That also keeps all calls in order. Every
 * method needs the rank's lock, so the thread cannot become busy between a look at it and the call that follows.
 */
final class DeviceThread implements AutoCloseable {
    private static final long SETTLE_POLL_NANOS = 100_000;

    private final ExecutorService executor = Executors.newSingleThreadExecutor(
            Thread.ofPlatform().name("p2pcomm-device").daemon().factory());
    private final AtomicInteger backlog = new AtomicInteger();
    private final Runnable wakeProgress;
    private Runnable keepAlive = () -> {};

    /** {@code wakeProgress} ends the sleep of whichever thread drives the rank; it is called without the lock. */
    DeviceThread(Runnable wakeProgress) {
        this.wakeProgress = wakeProgress;
    }

    boolean isIdle() {
        return backlog.get() == 0;
    }

    /** Makes a call after all earlier ones. Once closed there are no peers to answer, so it is made on the spot. */
    <T> CompletableFuture<T> call(Supplier<T> call) {
        if (executor.isShutdown()) {
            return CompletableFuture.supplyAsync(call, Runnable::run);
        }
        return CompletableFuture.supplyAsync(call, this::execute);
    }

    private void execute(Runnable task) {
        Runnable counted = () -> {
            task.run();
            if (backlog.decrementAndGet() == 0) {
                wakeProgress.run();
            }
        };
        backlog.incrementAndGet();
        try {
            executor.execute(counted);
        } catch (RuntimeException | Error notQueued) {
            backlog.decrementAndGet();
            throw notQueued;
        }
    }

    /** Gives the device work: at once if that cannot block, and otherwise from this thread. */
    Pending start(boolean mayBlock, Supplier<Pending> work) {
        if (!mayBlock && isIdle()) {
            return watch(work.get());
        }
        AtomicBoolean claimed = new AtomicBoolean();
        return new Watched(claimed, call(() -> claimed.getAndSet(true) ? Pending.DONE : work.get()));
    }

    /** Makes work that has been started elsewhere safe to poll under the lock. */
    Pending watch(Pending work) {
        return new Watched(new AtomicBoolean(true), CompletableFuture.completedFuture(work));
    }

    /** Waits for a call, and throws what it threw. */
    static <T> T resultOf(CompletableFuture<T> call) {
        try {
            return call.join();
        } catch (CompletionException e) {
            throw unchecked(Objects.requireNonNullElse(e.getCause(), e));
        }
    }

    static RuntimeException unchecked(Throwable thrown) {
        if (thrown instanceof Error error) {
            throw error;
        }
        return thrown instanceof RuntimeException unchecked ? unchecked : new CompletionException(thrown);
    }

    void keepAliveBy(Runnable heartbeats) {
        keepAlive = heartbeats;
    }

    /** The one wait under the rank's lock: a call that has failed may not return while the device uses its buffers. */
    private void awaitKeepingAlive(CompletableFuture<?> call) {
        boolean interrupted = false;
        while (!call.isDone()) {
            interrupted |= Thread.interrupted();
            LockSupport.parkNanos(SETTLE_POLL_NANOS);
            keepAlive.run();
        }
        if (interrupted) {
            Thread.currentThread().interrupt();
        }
    }

    /** Waits for all calls. An interrupt would make the executor drop those that are left, so it comes second. */
    @Override
    public void close() {
        if (!isIdle()) {
            call(() -> true).join();
        }
        executor.close();
    }

    private final class Watched implements Pending {
        /** Set by whoever comes first: the thread that starts the work, or the one that gives it up. */
        private final AtomicBoolean claimed;

        private final CompletableFuture<Pending> started;
        private boolean ended;

        Watched(AtomicBoolean claimed, CompletableFuture<Pending> started) {
            this.claimed = claimed;
            this.started = started;
        }

        @Override
        public boolean isDone() {
            ended = ended || (isIdle() && resultOf(started).isDone());
            return ended;
        }

        @Override
        public void await() {
            if (!ended) {
                resultOf(started).await();
                ended = true;
            }
        }

        @Override
        public void settle() {
            if (claimed.getAndSet(true) && !ended) {
                awaitKeepingAlive(call(() -> {
                    resultOf(started).settle();
                    return true;
                }));
            }
            ended = true;
        }

        @Override
        public void abandon() {
            start(false, () -> {
                resultOf(started).abandon();
                return DONE;
            });
        }
    }
}
