package io.p2pcomm.internal.transport.tcp;

import io.netty.buffer.ByteBuf;
import io.netty.channel.Channel;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.ChannelInboundHandlerAdapter;
import io.netty.channel.epoll.EpollChannelOption;
import io.netty.channel.socket.ChannelInputShutdownEvent;
import io.netty.channel.socket.DuplexChannel;
import io.netty.channel.unix.UnixChannel;
import io.netty.util.concurrent.Future;
import io.p2pcomm.CommException;
import io.p2pcomm.internal.memory.Memory;
import io.p2pcomm.internal.os.Linux;
import io.p2pcomm.internal.transport.FrameSink;
import io.p2pcomm.internal.transport.FrameSink.Ending;
import java.io.IOException;
import java.util.Objects;
import java.util.concurrent.TimeUnit;
import javax.net.ssl.SSLException;
import org.jspecify.annotations.Nullable;

/** One of a {@link TcpLink}'s connections. It carries whole frames, and tells its link what becomes of them. */
final class FrameConnection extends ChannelInboundHandlerAdapter {
    final FrameOutput writer;
    private final TcpLink link;
    private final Connection joined;
    private final Channel channel;
    private final FrameOrder order;
    private final Slabs slabs;
    private final @Nullable TlsSession tls;
    private @Nullable FrameReader reader;
    private @Nullable Throwable error;
    private boolean paused;
    private boolean ended;

    FrameConnection(TcpLink link, Connection joined, FrameOrder order, Slabs slabs) {
        this.link = link;
        this.joined = joined;
        this.channel = joined.detach();
        this.order = order;
        this.slabs = slabs;
        this.tls = joined.tls();
        this.writer =
                tls == null ? new FrameWriter(channel, order, slabs) : new TlsFrameWriter(channel, order, tls, slabs);
    }

    /** Has the kernel refuse more while it holds this much that it has yet to send. Only epoll has the option. */
    void limitUnsent(long bytes) {
        if (channel.isOpen()) {
            channel.config().setOption(EpollChannelOption.TCP_NOTSENT_LOWAT, bytes);
        }
    }

    /** How many of the bytes that were written have yet to reach the peer, as far as the system tells. */
    long backlog() {
        long inNetty = writer.countUnsent() == 0 ? 0 : writer.maxPayload();
        try {
            return channel.isOpen() && Linux.isSupported() && channel instanceof UnixChannel socket
                    ? inNetty + Linux.unacknowledgedBytes(socket.fd().intValue())
                    : inNetty;
        } catch (IOException _) {
            // A sandbox may forbid the question. Frames then still avoid a connection that is full.
            return inNetty;
        }
    }

    /** Delivers what came while the rank was joining, as far as it is due. */
    void open(FrameSink sink) {
        ArraySocket arraySocket = tls == null ? ArraySocket.of(channel) : null;
        FrameReader opened = new FrameReader(slabs, order, sink, tls != null || arraySocket != null);
        reader = opened;
        channel.config()
                .setRecvByteBufAllocator(new ReadTarget(
                        opened, tls == null ? ReadTarget.NO_CIPHER_TEXT : slabs.cipherText(), arraySocket));
        channel.pipeline().addLast(this);
        byte[] unread = joined.unread();
        opened.feed(Memory.of(unread), unread.length);
    }

    boolean endedWhileJoining() {
        return joined.ended();
    }

    FrameReader reader() {
        return Objects.requireNonNull(reader);
    }

    /** Stops reading while the next frame is not due. What follows it then waits in the kernel, and needs no copy. */
    void pauseIfHeld() {
        if (paused != reader().isHeld()) {
            paused = !paused;
            channel.config().setAutoRead(!paused);
        }
    }

    /** Whether this delivers nothing more unless another connection does first. */
    boolean isStuck() {
        return ended || paused;
    }

    /** Lets the peer see the end of the stream, while this end reads on. */
    @SuppressWarnings("FutureReturnValueIgnored") // It fails only if the connection has ended.
    void endOutput() {
        // Counted in any case, since afterwards the writer cannot tell what has left. A socket that is shut while Netty
        // waits to write to it would keep epoll spinning.
        int unsent = writer.countUnsent();
        if (ended) {
            channel.close();
        } else if (unsent == 0) {
            ((DuplexChannel) channel).shutdownOutput();
        }
    }

    /** Runs a task in the first poll after the delay. */
    Future<?> schedule(Runnable task, long delayMillis) {
        return channel.eventLoop().schedule(task, delayMillis, TimeUnit.MILLISECONDS);
    }

    @SuppressWarnings("FutureReturnValueIgnored") // There is nothing to do about a failed close.
    void close() {
        ended = true;
        channel.close();
    }

    @Override
    public void channelRead(ChannelHandlerContext context, Object message) {
        ByteBuf read = (ByteBuf) message;
        if (tls == null) {
            int bytes = read.readableBytes();
            read.release();
            reader().onRead(bytes);
        } else {
            decrypt(tls, read);
        }
        link.afterRead();
    }

    /** What TLS has to say goes out with the next frame, of which a heartbeat is the latest. */
    private void decrypt(TlsSession session, ByteBuf read) {
        try {
            if (!ended) {
                // Only whole records show that the peer is there: one whose length was altered swallows heartbeats.
                session.decrypt(read, reader()::feed, () -> {});
            }
        } catch (SSLException altered) {
            ended = true;
            link.end(Ending.BROKEN, "what came from it was altered on the way: " + altered.getMessage());
        } finally {
            read.release();
        }
    }

    /** A socket error waits for the end of the stream, as the peer's last words may still be unread. */
    @Override
    public void exceptionCaught(ChannelHandlerContext context, Throwable cause) {
        writer.onPipelineError();
        if (error == null) {
            error = cause.getCause() instanceof IOException socketError ? socketError : cause;
        }
        if (!(cause instanceof IOException) || NettyInternals.isBadAddress(error)) {
            end();
        }
    }

    @Override
    public void userEventTriggered(ChannelHandlerContext context, Object event) {
        if (event instanceof ChannelInputShutdownEvent) {
            end();
        }
    }

    @Override
    public void channelInactive(ChannelHandlerContext context) {
        end();
    }

    void end() {
        if (ended) {
            return;
        }
        ended = true;
        if (error != null && !(error instanceof IOException)) {
            link.onFault(error);
        } else if (error != null && NettyInternals.isBadAddress(error)) {
            link.onFault(
                    new CommException("a buffer's memory is not there, as when its file has been cut short", error));
        } else {
            link.onClosed(error == null ? null : Sockets.describe(error));
        }
    }
}
