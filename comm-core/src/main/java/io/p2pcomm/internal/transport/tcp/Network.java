package io.p2pcomm.internal.transport.tcp;

import io.netty.channel.EventLoop;
import io.netty.channel.epoll.Epoll;
import io.netty.channel.epoll.EpollIoHandler;
import io.netty.channel.nio.NioIoHandler;
import java.util.function.Predicate;

/** One rank's sockets. They make progress only inside {@link #poll}; all but {@link #wakeup} needs the rank's lock. */
public final class Network implements AutoCloseable {
    private final boolean epoll;
    private final DrivenEventLoop loop;

    /** Uses epoll where Netty has it, unless {@code portable} asks for NIO. */
    public Network(boolean portable, Predicate<Thread> holdsLock) {
        this.epoll = !portable && Epoll.isAvailable();
        this.loop = new DrivenEventLoop(epoll ? EpollIoHandler.newFactory() : NioIoHandler.newFactory(), holdsLock);
    }

    public boolean usesEpoll() {
        return epoll;
    }

    /** Handles the sockets that are ready, waiting up to the given time for one. Returns how much was done. */
    public int poll(long waitNanos) {
        return loop.run(waitNanos);
    }

    /** Ends the current or next wait in {@link #poll}. */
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
