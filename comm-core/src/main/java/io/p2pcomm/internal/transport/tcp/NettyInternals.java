package io.p2pcomm.internal.transport.tcp;

import io.netty.buffer.ByteBuf;
import io.netty.channel.Channel;
import io.netty.channel.ChannelOutboundBuffer;
import io.netty.channel.ChannelPromise;
import io.netty.channel.EventLoop;
import io.netty.channel.unix.Errors;
import io.p2pcomm.internal.memory.Memory;
import java.io.IOException;
import java.nio.channels.Pipe;
import java.util.Objects;
import java.util.function.UnaryOperator;

/**
 * All uses of what Netty does not promise to keep: a channel's {@code unsafe()} side, and its native error codes.
 * {@code scripts/check-netty} runs the links' tests on the oldest and the newest version that we support.
 */
final class NettyInternals {
    /** From {@link #unsentCount}: the channel takes no more writes. */
    static final int CLOSED = -1;

    private static final int EFAULT = 14;

    /** No system maps the first page. */
    private static final long UNMAPPED_ADDRESS = 8;

    private NettyInternals() {}

    static void register(EventLoop loop, Channel channel, ChannelPromise promise) {
        channel.unsafe().register(loop, promise);
    }

    /** How many flushed buffers the socket has yet to take whole, or {@link #CLOSED}. */
    static int unsentCount(Channel channel) {
        ChannelOutboundBuffer unsent = channel.unsafe().outboundBuffer();
        return unsent == null ? CLOSED : unsent.size();
    }

    /** Swaps the unsent buffer at an index for what {@code replace} makes of its unsent rest. The order stays. */
    static void replaceUnsent(Channel channel, int index, UnaryOperator<ByteBuf> replace) {
        ChannelOutboundBuffer unsent = channel.unsafe().outboundBuffer();
        // Only the head can be taken out, so every buffer goes round once.
        for (int i = 0, count = unsent.size(); i < count; i++) {
            ByteBuf original = (ByteBuf) unsent.current();
            ByteBuf next = i == index ? replace.apply(original) : original.retain();
            unsent.remove();
            unsent.addMessage(next, next.readableBytes(), channel.voidPromise());
        }
        unsent.addFlush();
    }

    /** Whether the kernel could not reach this process's own buffer. */
    static boolean isBadAddress(Throwable error) {
        return error instanceof Errors.NativeIoException fromEpoll
                ? fromEpoll.expectedErr() == -EFAULT
                : isAlikeToBadAddress(error);
    }

    /**
     * NIO keeps the error's number to itself, and the system words the error in the user's language. So this provokes an error
     * that is known to be a bad address, and compares the two.
     */
    private static boolean isAlikeToBadAddress(Throwable error) {
        try {
            Pipe pipe = Pipe.open();
            try (Pipe.SourceChannel _ = pipe.source();
                    Pipe.SinkChannel sink = pipe.sink()) {
                sink.configureBlocking(false);
                sink.write(Memory.NATIVE.asSlice(UNMAPPED_ADDRESS, 1).asByteBuffer());
            }
            return false;
        } catch (IOException known) {
            return Objects.equals(known.getMessage(), error.getMessage());
        }
    }
}
