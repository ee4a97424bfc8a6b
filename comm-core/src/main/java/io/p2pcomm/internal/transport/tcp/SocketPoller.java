package io.p2pcomm.internal.transport.tcp;

import io.netty.channel.EventLoop;
import io.netty.channel.IoEvent;
import io.netty.channel.IoRegistration;
import io.netty.channel.epoll.Epoll;
import io.netty.channel.epoll.EpollIoHandle;
import io.netty.channel.epoll.EpollIoHandler;
import io.netty.channel.epoll.EpollIoOps;
import io.netty.channel.nio.NioIoHandler;
import io.netty.channel.unix.FileDescriptor;
import io.p2pcomm.CommAbortedException;
import io.p2pcomm.internal.transport.Poller;
import java.util.function.BooleanSupplier;
import java.util.function.Predicate;

/** One rank's sockets. They make progress only inside {@link #poll}; all but {@link #wakeup} needs the rank's lock. */
public final class SocketPoller implements Poller {
    private final boolean epoll;
    private final DrivenEventLoop loop;
    private BooleanSupplier givenUp = () -> false;

    /** Uses epoll where Netty has it, unless {@code portable} asks for NIO. */
    public SocketPoller(boolean portable, Predicate<Thread> holdsLock) {
        this.epoll = !portable && Epoll.isAvailable();
        this.loop = new DrivenEventLoop(epoll ? EpollIoHandler.newFactory() : NioIoHandler.newFactory(), holdsLock);
    }

    public boolean usesEpoll() {
        return epoll;
    }

    @Override
    public int poll(long waitNanos) {
        if (givenUp.getAsBoolean()) {
            givenUp = () -> false;
            throw new CommAbortedException("the communicator was shut down or aborted during init()");
        }
        return loop.run(waitNanos);
    }

    /** As {@link #poll}, but also stops waiting when another library's descriptor is readable. Needs epoll. */
    public int poll(long waitNanos, int descriptor) {
        IoRegistration watch = loop.register(new ForeignDescriptor(new FileDescriptor(descriptor)))
                .syncUninterruptibly()
                .getNow();
        try {
            watch.submit(EpollIoOps.EPOLLIN);
            return poll(waitNanos);
        } finally {
            watch.cancel();
        }
    }

    /** Its owner reads and closes it. */
    private record ForeignDescriptor(FileDescriptor fd) implements EpollIoHandle {
        @Override
        public void handle(IoRegistration registration, IoEvent event) {}

        @Override
        public void close() {}
    }

    /** Makes {@link #poll} throw once the condition holds, which ends every wait of a rank that is joining. */
    public void abortWhen(BooleanSupplier condition) {
        givenUp = condition;
    }

    @Override
    public void wakeup() {
        loop.wakeup();
    }

    EventLoop loop() {
        return loop;
    }

    /** Closes every socket. */
    @Override
    public void close() {
        loop.destroy();
    }
}
