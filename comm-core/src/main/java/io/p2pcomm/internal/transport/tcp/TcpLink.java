package io.p2pcomm.internal.transport.tcp;

import io.netty.buffer.ByteBuf;
import io.netty.channel.Channel;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.ChannelInboundHandlerAdapter;
import io.netty.channel.socket.ChannelInputShutdownEvent;
import io.p2pcomm.CommException;
import io.p2pcomm.internal.memory.Memory;
import io.p2pcomm.internal.transport.Frame;
import io.p2pcomm.internal.transport.FrameSink;
import io.p2pcomm.internal.transport.FrameSink.Ending;
import io.p2pcomm.internal.transport.Link;
import java.io.IOException;
import javax.net.ssl.SSLException;
import org.jspecify.annotations.Nullable;

/** A link over a connection whose handshake is done. Frames arrive while the rank polls its {@link SocketPoller}. */
public final class TcpLink implements Link {
    private final Connection connection;
    private final Channel channel;
    private final Slabs slabs;
    private final @Nullable TlsSession tls;
    private final FrameOutput writer;
    private @Nullable FrameReader reader;
    private boolean ended;

    public TcpLink(Connection connection, Slabs slabs) {
        this.connection = connection;
        this.channel = connection.detach();
        this.slabs = slabs;
        this.tls = connection.tls();
        this.writer = tls == null ? new FrameWriter(channel, slabs) : new TlsFrameWriter(channel, tls, slabs);
    }

    @Override
    public String name() {
        return "tcp";
    }

    @Override
    public int maxPayload() {
        return writer.maxPayload();
    }

    @Override
    public void open(FrameSink sink) {
        FrameReader opened = new FrameReader(slabs, sink);
        reader = opened;
        Events events = new Events(opened, sink);
        channel.config()
                .setRecvByteBufAllocator(tls == null ? new ReadTarget(opened) : ScratchReads.into(slabs.cipherText()));
        channel.pipeline().addLast(events);
        byte[] unread = connection.unread();
        opened.feed(Memory.of(unread), unread.length);
        if (connection.ended()) {
            events.end();
        }
    }

    @Override
    public boolean write(Frame frame, Memory payload, long offset, long content) {
        return writer.write(frame, payload, offset);
    }

    @Override
    public boolean needsPoller() {
        return true;
    }

    @Override
    public long mark() {
        return writer.mark();
    }

    @Override
    public boolean passed(long mark) {
        return writer.passed(mark);
    }

    @Override
    public void copyUnsent() {
        writer.copyUnsent();
    }

    @Override
    public void abandonLanding() {
        if (reader != null) {
            reader.abandonLanding();
        }
    }

    @Override
    @SuppressWarnings("FutureReturnValueIgnored") // There is nothing to do about a failed close.
    public void close() {
        ended = true;
        channel.close();
    }

    private final class Events extends ChannelInboundHandlerAdapter {
        private final FrameReader frames;
        private final FrameSink sink;
        private @Nullable Throwable error;

        Events(FrameReader frames, FrameSink sink) {
            this.frames = frames;
            this.sink = sink;
        }

        @Override
        public void channelRead(ChannelHandlerContext context, Object message) {
            ByteBuf read = (ByteBuf) message;
            if (tls != null) {
                decrypt(tls, read);
                return;
            }
            int bytes = read.readableBytes();
            read.release();
            frames.onRead(bytes);
        }

        /** What TLS has to say goes out with the next frame, of which a heartbeat is the latest. */
        private void decrypt(TlsSession session, ByteBuf read) {
            try {
                if (!ended) {
                    // Only whole records show that the peer is there: one whose length was altered swallows heartbeats.
                    session.decrypt(read, frames::feed, () -> {});
                }
            } catch (SSLException altered) {
                ended = true;
                sink.onEnd(Ending.BROKEN, "what came from it was altered on the way: " + altered.getMessage());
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
                sink.onFault(error);
                sink.onEnd(Ending.CLOSED, "this rank could not go on with its connection");
            } else if (error != null && NettyInternals.isBadAddress(error)) {
                sink.onFault(new CommException(
                        "a buffer's memory is not there, as when its file has been cut short", error));
                sink.onEnd(Ending.CLOSED, "this rank could not go on with its connection");
            } else if (error == null || NettyInternals.wasReset(error)) {
                sink.onEnd(Ending.CLOSED, "its connection closed");
            } else {
                sink.onEnd(Ending.BROKEN, "its connection failed: " + error);
            }
        }
    }
}
