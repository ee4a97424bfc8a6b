package io.p2pcomm.internal.transport.tcp;

import io.netty.buffer.ByteBuf;
import io.netty.buffer.Unpooled;
import io.netty.channel.Channel;
import io.netty.channel.ChannelFuture;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.ChannelInboundHandlerAdapter;
import io.netty.channel.ChannelOption;
import io.netty.channel.RecvByteBufAllocator;
import io.netty.channel.socket.ChannelInputShutdownEvent;
import io.p2pcomm.internal.memory.Memory;
import java.lang.foreign.MemorySegment;
import java.lang.ref.Reference;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.ProtocolException;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.List;
import java.util.Optional;
import javax.net.ssl.SSLException;
import org.jspecify.annotations.Nullable;

/**
 * A TCP connection while its rank joins: it carries messages, each a big-endian int length and that many bytes. It
 * parses only what it is asked for, because a peer that has finished joining sends data frames right behind its last
 * message. No method blocks, and all need the rank's lock.
 */
public final class Connection implements AutoCloseable {
    private static final byte[] NOTHING = {};

    private final Channel channel;
    private final MessageReader inbound = new MessageReader();
    private byte[] received = NOTHING;
    private int receivedBytes;
    private int limitBytes;
    private @Nullable ChannelFuture lastWrite;
    private @Nullable String whyEnded;
    private @Nullable TlsSession tls;
    private @Nullable InetSocketAddress dialed;

    Connection(Channel channel, RecvByteBufAllocator reads) {
        this.channel = channel;
        channel.config().setRecvByteBufAllocator(reads).setAutoClose(false);
        channel.config().setOption(ChannelOption.TCP_NODELAY, true);
        channel.config().setOption(ChannelOption.ALLOW_HALF_CLOSURE, true);
        channel.pipeline().addLast(inbound);
    }

    @SuppressWarnings("FutureReturnValueIgnored")
    void connect(InetSocketAddress address) {
        dialed = address;
        channel.connect(address).addListener(connecting -> {
            if (!connecting.isSuccess()) {
                end(Sockets.describe(connecting.cause()));
            } else if (address.equals(channel.localAddress())) {
                // TCP connects a socket to itself if the kernel happens to give it the idle port that it dials.
                end("Connection refused");
                close();
            }
        });
    }

    /** Returns the address that this end dialed, unless the other end dialed. */
    public Optional<InetSocketAddress> dialed() {
        return Optional.ofNullable(dialed);
    }

    public boolean isEstablished() {
        return channel.isActive();
    }

    /** Returns the other end's IP address, as text. */
    public String remoteHost() {
        return remoteAddress().map(InetAddress::getHostAddress).orElse("an unknown address");
    }

    public Optional<InetAddress> remoteAddress() {
        return channel.remoteAddress() instanceof InetSocketAddress remote
                ? Optional.of(remote.getAddress())
                : Optional.empty();
    }

    /** Encrypts all that follows, in both directions. Nothing may be sent until there is a {@link #binding}. */
    public void startTls(boolean dialer) {
        ByteBuf early = Unpooled.wrappedBuffer(unread());
        receivedBytes = 0;
        try {
            TlsSession session = new TlsSession(dialer);
            tls = session;
            speak(session);
            session.decrypt(early, this::append, () -> speak(session));
        } catch (SSLException e) {
            failTls(e);
        }
        throttle();
    }

    /** See {@link TlsSession#binding}. Null also without TLS. */
    public byte @Nullable [] binding() {
        return tls == null ? null : tls.binding();
    }

    public boolean usesTls() {
        return tls != null;
    }

    @Nullable
    TlsSession tls() {
        return tls;
    }

    private void speak(TlsSession session) {
        try {
            session.flush(this::writeRecord);
        } catch (SSLException e) {
            failTls(e);
        }
    }

    private void writeRecord(Memory record, int length) {
        ByteBuffer copy = ByteBuffer.allocateDirect(length);
        MemorySegment.ofBuffer(copy).copyFrom(record.segment(0, length));
        lastWrite = channel.writeAndFlush(Unpooled.wrappedBuffer(copy));
    }

    private void failTls(SSLException failure) {
        end("TLS failed: " + failure.getMessage());
        close();
    }

    private void append(Memory bytes, int length) {
        makeRoom(length);
        Memory.copy(bytes, 0, Memory.of(received), receivedBytes, length);
        receivedBytes += length;
    }

    private void makeRoom(int bytes) {
        if (receivedBytes + bytes > received.length) {
            received = Arrays.copyOf(received, Math.max(receivedBytes + bytes, 2 * receivedBytes));
        }
    }

    /** Returns this end's IP address, which is unknown once the connection has closed. */
    public Optional<InetAddress> localAddress() {
        return channel.localAddress() instanceof InetSocketAddress local
                ? Optional.of(local.getAddress())
                : Optional.empty();
    }

    /** Sends a message. A failure shows as the end of the stream. */
    public void send(byte[] message) {
        sendToAll(List.of(this), message);
    }

    /** Sends one message on several connections, from one copy. */
    public static void sendToAll(List<Connection> connections, byte[] message) {
        ByteBuffer frame = ByteBuffer.allocateDirect(Integer.BYTES + message.length);
        frame.putInt(message.length).put(message).flip();
        for (Connection connection : connections) {
            connection.write(frame);
        }
    }

    private void write(ByteBuffer frame) {
        TlsSession session = tls;
        if (session == null) {
            lastWrite = channel.writeAndFlush(Unpooled.wrappedBuffer(frame));
            return;
        }
        try {
            session.append(Memory.of(MemorySegment.ofBuffer(frame)), 0, frame.remaining(), this::writeRecord);
            session.flush(this::writeRecord);
        } catch (SSLException e) {
            failTls(e);
        } finally {
            Reference.reachabilityFence(frame);
        }
    }

    /** Tells whether all that was sent has reached the kernel, or never will. */
    public boolean flushed() {
        return lastWrite == null || lastWrite.isDone();
    }

    /**
     * Returns the next message, if all of it has come.
     *
     * @throws ProtocolException if it claims to be longer than the limit
     */
    public byte @Nullable [] receive(int limitBytes) throws ProtocolException {
        this.limitBytes = limitBytes;
        byte[] message = null;
        if (receivedBytes >= Integer.BYTES) {
            int length = ByteBuffer.wrap(received).getInt();
            if (length < 0 || length > limitBytes) {
                throw new ProtocolException(
                        "a message of " + Integer.toUnsignedString(length) + " bytes, over the limit of " + limitBytes);
            }
            int end = Integer.BYTES + length;
            if (receivedBytes >= end) {
                message = Arrays.copyOfRange(received, Integer.BYTES, end);
                received = Arrays.copyOfRange(received, end, receivedBytes);
                receivedBytes -= end;
            }
        }
        throttle();
        return message;
    }

    /** Tells whether the end of the stream was seen. Messages from before it can still be received. */
    public boolean ended() {
        return whyEnded != null;
    }

    /** Returns why the stream ended, in a few words. */
    public String whyEnded() {
        return whyEnded == null ? "" : whyEnded;
    }

    public boolean hasUnread() {
        return receivedBytes > 0;
    }

    /** Returns the bytes that were received and not parsed. */
    byte[] unread() {
        return Arrays.copyOf(received, receivedBytes);
    }

    /** Hands over the channel, reading, with no handlers. The new owner sets its own receive allocator. */
    Channel detach() {
        if (channel.pipeline().context(inbound) != null) {
            channel.pipeline().remove(inbound);
        }
        if (channel.isOpen()) {
            // Heartbeats take over.
            channel.config().setOption(ChannelOption.SO_KEEPALIVE, false);
        }
        channel.config().setAutoRead(true);
        return channel;
    }

    @Override
    @SuppressWarnings("FutureReturnValueIgnored")
    public void close() {
        channel.close();
    }

    /** Reads only while the longest message that is allowed might be incomplete. */
    private void throttle() {
        channel.config().setAutoRead(receivedBytes < Integer.BYTES + limitBytes);
    }

    private void end(String why) {
        if (whyEnded == null) {
            whyEnded = why;
        }
    }

    private final class MessageReader extends ChannelInboundHandlerAdapter {
        @Override
        public void channelRead(ChannelHandlerContext context, Object message) {
            ByteBuf bytes = (ByteBuf) message;
            TlsSession session = tls;
            try {
                if (session == null) {
                    int length = bytes.readableBytes();
                    makeRoom(length);
                    bytes.readBytes(received, receivedBytes, length);
                    receivedBytes += length;
                } else {
                    session.decrypt(bytes, Connection.this::append, () -> speak(session));
                }
            } catch (SSLException e) {
                failTls(e);
            } finally {
                bytes.release();
            }
            throttle();
        }

        @Override
        public void userEventTriggered(ChannelHandlerContext context, Object event) {
            if (event instanceof ChannelInputShutdownEvent) {
                end("closed by the other end");
            }
        }

        @Override
        public void channelInactive(ChannelHandlerContext context) {
            end("closed");
        }

        @Override
        public void exceptionCaught(ChannelHandlerContext context, Throwable cause) {
            end(Sockets.describe(cause));
        }
    }
}
