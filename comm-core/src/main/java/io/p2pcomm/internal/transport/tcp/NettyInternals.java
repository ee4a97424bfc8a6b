package io.p2pcomm.internal.transport.tcp;

import io.netty.buffer.ByteBuf;
import io.netty.channel.Channel;
import io.netty.channel.ChannelOutboundBuffer;
import io.netty.channel.ChannelPromise;
import io.netty.channel.EventLoop;
import io.netty.channel.unix.Errors;
import java.util.function.UnaryOperator;

/**
 * All uses of what Netty does not promise to keep: a channel's {@code unsafe()} side, and its native error codes.
 * {@code scripts/check-netty} runs the links' tests on the oldest and the newest version that we support.
 */
final class NettyInternals {
    /** From {@link #unsentCount}: the channel takes no more writes. */
    static final int CLOSED = -1;

    private static final int EFAULT = 14;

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

    /** Only an answer from the peer's host shows that the process is gone; a timeout or a lost route does not. */
    static boolean wasReset(Throwable error) {
        if (error instanceof Errors.NativeIoException fromEpoll) {
            int errno = fromEpoll.expectedErr();
            return errno == Errors.ERRNO_ECONNRESET_NEGATIVE || errno == Errors.ERRNO_EPIPE_NEGATIVE;
        }
        String reason = String.valueOf(error.getMessage());
        return reason.contains("reset") || reason.contains("Broken pipe");
    }

    /** Whether the kernel could not reach this process's own buffer. */
    static boolean isBadAddress(Throwable error) {
        return error instanceof Errors.NativeIoException fromEpoll
                ? fromEpoll.expectedErr() == -EFAULT
                : String.valueOf(error.getMessage()).contains("Bad address");
    }
}
