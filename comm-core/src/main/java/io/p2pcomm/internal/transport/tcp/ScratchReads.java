package io.p2pcomm.internal.transport.tcp;

import io.netty.buffer.ByteBuf;
import io.netty.buffer.ByteBufAllocator;
import io.netty.buffer.Unpooled;
import io.netty.channel.Channel;
import io.netty.channel.ChannelConfig;
import io.netty.channel.DefaultMaxMessagesRecvByteBufAllocator;
import io.netty.channel.RecvByteBufAllocator;
import io.netty.util.UncheckedBooleanSupplier;
import java.nio.ByteBuffer;

/**
 * Has a joining connection read into its rank's one scratch buffer, so that Netty's allocator never reserves memory. A
 * channel keeps the first handle that it is given for life, so this one follows whichever allocator is set later.
 */
final class ScratchReads implements RecvByteBufAllocator, RecvByteBufAllocator.ExtendedHandle {
    private static final int READS_PER_POLL = 16;

    private final ChannelConfig config;
    private RecvByteBufAllocator followed = this;
    private ExtendedHandle handle;

    ScratchReads(Channel channel, ByteBuffer scratch) {
        this.config = channel.config();
        this.handle = new Scratch(scratch).newHandle();
    }

    @Override
    public ExtendedHandle newHandle() {
        return this;
    }

    @Override
    public void reset(ChannelConfig current) {
        RecvByteBufAllocator allocator = config.getRecvByteBufAllocator();
        if (!allocator.equals(followed)) {
            followed = allocator;
            handle = (ExtendedHandle) allocator.newHandle();
        }
        handle.reset(current);
    }

    @Override
    public ByteBuf allocate(ByteBufAllocator allocator) {
        return handle.allocate(allocator);
    }

    @Override
    public int guess() {
        return handle.guess();
    }

    @Override
    public void incMessagesRead(int messages) {
        handle.incMessagesRead(messages);
    }

    @Override
    public void lastBytesRead(int bytes) {
        handle.lastBytesRead(bytes);
    }

    @Override
    public int lastBytesRead() {
        return handle.lastBytesRead();
    }

    @Override
    public void attemptedBytesRead(int bytes) {
        handle.attemptedBytesRead(bytes);
    }

    @Override
    public int attemptedBytesRead() {
        return handle.attemptedBytesRead();
    }

    @Override
    public boolean continueReading() {
        return handle.continueReading();
    }

    @Override
    public boolean continueReading(UncheckedBooleanSupplier maybeMoreData) {
        return handle.continueReading(maybeMoreData);
    }

    @Override
    public void readComplete() {
        handle.readComplete();
    }

    private static final class Scratch extends DefaultMaxMessagesRecvByteBufAllocator {
        private final ByteBuffer scratch;

        Scratch(ByteBuffer scratch) {
            super(READS_PER_POLL);
            this.scratch = scratch;
        }

        @Override
        public ExtendedHandle newHandle() {
            return new MaxMessageHandle() {
                @Override
                public ByteBuf allocate(ByteBufAllocator allocator) {
                    return Unpooled.wrappedBuffer(scratch).clear();
                }

                @Override
                public int guess() {
                    return scratch.capacity();
                }
            };
        }
    }
}
