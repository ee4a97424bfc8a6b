package io.p2pcomm.internal.transport.tcp;

import io.netty.channel.Channel;
import io.netty.channel.ChannelFuture;
import io.netty.channel.ChannelPromise;
import io.netty.channel.DefaultChannelPromise;
import io.netty.channel.IoEventLoop;
import io.netty.channel.IoEventLoopGroup;
import io.netty.channel.IoHandle;
import io.netty.channel.IoHandler;
import io.netty.channel.IoHandlerContext;
import io.netty.channel.IoHandlerFactory;
import io.netty.channel.IoRegistration;
import io.netty.util.concurrent.AbstractScheduledEventExecutor;
import io.netty.util.concurrent.Future;
import io.netty.util.concurrent.Promise;
import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.TimeUnit;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/**
 * A Netty event loop with no thread of its own: whichever thread holds the rank's lock is "in" it, and drives it by
 * calling {@link #run}. Handing I/O to another thread would cost several times a small message's latency.
 */
final class DrivenEventLoop extends AbstractScheduledEventExecutor implements IoEventLoop {
    private final Predicate<Thread> holdsLock;
    private final Queue<Runnable> tasks = new ConcurrentLinkedQueue<>();
    private final Promise<@Nullable Void> terminated = newPromise();
    private final Wait wait = new Wait();
    private final IoHandler handler;
    private volatile boolean wakeupRequested;

    DrivenEventLoop(IoHandlerFactory factory, Predicate<Thread> holdsLock) {
        this.holdsLock = holdsLock;
        this.handler = factory.newHandler(this);
        handler.initialize();
    }

    /** Handles the sockets that are ready, waiting up to the given time for one. Returns how much was done. */
    int run(long waitNanos) {
        wait.nanos = waitNanos;
        int work = handler.run(wait);
        if (waitNanos > 0) {
            wakeupRequested = false;
        }
        for (Runnable task; (task = nextTask()) != null; work++) {
            task.run();
        }
        return work;
    }

    /** Ends the current or next wait in {@link #run}. Any thread may call. */
    void wakeup() {
        wakeupRequested = true;
        synchronized (terminated) {
            // Once destroyed, the handler's descriptor may belong to someone else.
            if (!terminated.isDone()) {
                handler.wakeup();
            }
        }
    }

    /** Closes every channel and the selector. */
    void destroy() {
        if (terminated.isDone()) {
            return;
        }
        handler.prepareToDestroy();
        run(0);
        cancelScheduledTasks();
        synchronized (terminated) {
            handler.destroy();
            terminated.setSuccess(null);
        }
    }

    private @Nullable Runnable nextTask() {
        Runnable task = tasks.poll();
        return task != null || !hasScheduledTasks() ? task : pollScheduledTask();
    }

    @Override
    public void execute(Runnable task) {
        tasks.add(task);
        if (!inEventLoop()) {
            wakeup();
        }
    }

    @Override
    public boolean inEventLoop(Thread thread) {
        return holdsLock.test(thread);
    }

    @Override
    public Future<IoRegistration> register(IoHandle handle) {
        try {
            return newSucceededFuture(handler.register(handle));
        } catch (Exception e) {
            return newFailedFuture(e);
        }
    }

    @Override
    @SuppressWarnings("deprecation") // Netty's bootstraps still register through this.
    public ChannelFuture register(Channel channel) {
        return register(new DefaultChannelPromise(channel, this));
    }

    @Override
    @SuppressWarnings("deprecation")
    public ChannelFuture register(ChannelPromise promise) {
        NettyInternals.register(this, promise.channel(), promise);
        return promise;
    }

    @Override
    @Deprecated
    public ChannelFuture register(Channel channel, ChannelPromise promise) {
        NettyInternals.register(this, channel, promise);
        return promise;
    }

    @Override
    public boolean isCompatible(Class<? extends IoHandle> handleType) {
        return handler.isCompatible(handleType);
    }

    @Override
    public boolean isIoType(Class<? extends IoHandler> handlerType) {
        return handler.getClass().equals(handlerType);
    }

    @Override
    public IoEventLoop next() {
        return this;
    }

    @Override
    public @Nullable IoEventLoopGroup parent() {
        return null;
    }

    @Override
    public Future<?> shutdownGracefully(long quietPeriod, long timeout, TimeUnit unit) {
        destroy();
        return terminated;
    }

    @Override
    @Deprecated
    public void shutdown() {
        destroy();
    }

    @Override
    public Future<?> terminationFuture() {
        return terminated;
    }

    @Override
    public boolean isShuttingDown() {
        return terminated.isDone();
    }

    @Override
    public boolean isShutdown() {
        return terminated.isDone();
    }

    @Override
    public boolean isTerminated() {
        return terminated.isDone();
    }

    @Override
    public boolean awaitTermination(long timeout, TimeUnit unit) throws InterruptedException {
        return terminated.await(timeout, unit);
    }

    /** Tells Netty how long the current {@link #run} may block. */
    private final class Wait implements IoHandlerContext {
        private long nanos;

        @Override
        public boolean canBlock() {
            // NIO's handler would clear a pending interrupt rather than stop waiting.
            return nanos > 0
                    && !wakeupRequested
                    && tasks.isEmpty()
                    && !Thread.currentThread().isInterrupted();
        }

        @Override
        public long delayNanos(long currentTimeNanos) {
            return nanos;
        }

        @Override
        public long deadlineNanos() {
            return ticker().nanoTime() + nanos;
        }
    }
}
