package io.p2pcomm.internal.device;

import io.p2pcomm.internal.memory.Pending;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.Objects;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.concurrent.Executors;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.TimeUnit;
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
 *
 * <p>An application's thread can hold that lock in the driver too, and then even a quick call blocks. Handing every call
 * over would cost more than the call. Instead this thread, which is idle at such a time, sends the rank's heartbeats.
 */
final class DeviceThread implements AutoCloseable {
    private static final long SETTLE_POLL_NANOS = 100_000;
    private static final long WATCH_MILLIS = 50;

    /** An entry for each call in the process that a stream has yet to pass. Guarded by its own monitor. */
    private static final Deque<DeviceThread> HELD_FOR_STREAMS = new ArrayDeque<>();

    private final ScheduledExecutorService executor = Executors.newSingleThreadScheduledExecutor(
            Thread.ofPlatform().name("p2pcomm-device").daemon().factory());
    private final AtomicInteger backlog = new AtomicInteger();
    private final Runnable wakeProgress;
    private Runnable keepAlive = () -> {};
    private boolean foundBusy;

    /** The number of the quick call that is in the driver, or 0. It and the next two are guarded by this object's monitor. */
    private long quickCall;

    private long quickCallAtLastLook;
    private long quickCallsSoFar;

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

    /** Keeps this thread in a wait for a call on a stream, and so keeps later driver calls from blocking behind that. */
    @SuppressWarnings("FutureReturnValueIgnored") // The wait throws nothing.
    void holdForStream(Runnable awaitDrained) {
        synchronized (HELD_FOR_STREAMS) {
            call(() -> {
                try {
                    awaitDrained.run();
                    return true;
                } finally {
                    synchronized (HELD_FOR_STREAMS) {
                        HELD_FOR_STREAMS.remove(this);
                    }
                }
            });
            HELD_FOR_STREAMS.add(this);
        }
    }

    boolean isClosed() {
        return executor.isShutdown();
    }

    /**
     * Makes a call for a rank that has closed, as one does when the job grows. On the spot it could wait for the streams of the
     * ranks that are left, whose peers may be waiting for the caller. So it goes behind the last call on a stream, if any.
     */
    static void runBehindStreams(Runnable call) {
        synchronized (HELD_FOR_STREAMS) {
            DeviceThread held = HELD_FOR_STREAMS.peekLast();
            if (held != null) {
                held.execute(call);
                return;
            }
        }
        call.run();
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
            return watch(callQuickly(work));
        }
        AtomicBoolean claimed = new AtomicBoolean();
        return new Watched(claimed, call(() -> claimed.getAndSet(true) ? Pending.DONE : work.get()));
    }

    /** Makes a driver call on the caller's thread, while this one is idle. */
    @SuppressWarnings("FutureReturnValueIgnored") // The watch ends with the executor.
    private <T> T callQuickly(Supplier<T> call) {
        if (quickCallsSoFar == 0 && !executor.isShutdown()) {
            executor.scheduleWithFixedDelay(this::keepAliveIfStuck, WATCH_MILLIS, WATCH_MILLIS, TimeUnit.MILLISECONDS);
        }
        synchronized (this) {
            quickCall = ++quickCallsSoFar;
        }
        try {
            return call.get();
        } finally {
            synchronized (this) {
                quickCall = 0;
            }
        }
    }

    /** The monitor keeps the stuck thread from returning to the rank's state while the heartbeats are being sent. */
    private synchronized void keepAliveIfStuck() {
        if (quickCall != 0 && quickCall == quickCallAtLastLook) {
            keepAlive.run();
        }
        quickCallAtLastLook = quickCall;
    }

    boolean takeFoundBusy() {
        boolean found = foundBusy;
        foundBusy = false;
        return found;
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
            if (!ended && isIdle()) {
                ended = callQuickly(resultOf(started)::isDone);
                foundBusy |= !ended;
            }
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
