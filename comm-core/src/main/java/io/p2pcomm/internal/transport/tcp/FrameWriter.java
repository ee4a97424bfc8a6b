package io.p2pcomm.internal.transport.tcp;

import io.netty.buffer.ByteBuf;
import io.netty.buffer.Unpooled;
import io.netty.channel.Channel;
import io.netty.channel.ChannelOutboundBuffer;
import io.p2pcomm.internal.memory.Memory;
import io.p2pcomm.internal.transport.Frame;
import io.p2pcomm.internal.transport.Words;
import java.nio.ByteBuffer;

/**
 * Hands frames to Netty. A large native payload goes by address; headers and small payloads are copied to an outbox,
 * and a large one from the heap to a slab. At most one large payload waits in Netty at a time, as the socket's own
 * buffer keeps the wire busy.
 */
final class FrameWriter {
    private static final long NO_SLAB = 0;

    private final Channel channel;
    private final Slabs slabs;
    private final int outboxBytes;
    private final long outbox;
    private int outboxUsed;
    private long slab = NO_SLAB;
    private long buffersWritten;
    private long largePayloadMark;

    FrameWriter(Channel channel, Slabs slabs) {
        this.channel = channel;
        this.slabs = slabs;
        this.outboxBytes = 2 * (Frame.HEADER_BYTES + Math.max(2048, slabs.smallBytes()));
        this.outbox = slabs.allocate(outboxBytes);
    }

    /** An empty buffer over native memory, which Netty never frees. */
    static ByteBuf view(long address, int length) {
        return Unpooled.wrappedBuffer(Memory.NATIVE.asSlice(address, length).asByteBuffer())
                .clear();
    }

    boolean write(Frame frame, Memory payload, long offset) {
        if (channel.unsafe().outboundBuffer() == null) {
            return false;
        }
        if (passed(buffersWritten)) {
            outboxUsed = 0;
        }
        boolean small = Frame.HEADER_BYTES + frame.length <= outboxBytes / 2;
        int copied = Frame.HEADER_BYTES + (small ? frame.length : 0);
        if (copied > outboxBytes - outboxUsed || (!small && !passed(largePayloadMark))) {
            return false;
        }
        long header = outbox + outboxUsed;
        outboxUsed += copied;
        Words.put(header, frame.kindAndLength());
        frame.writeWords(header);
        if (small) {
            payload.copyTo(offset, header + Frame.HEADER_BYTES, frame.length);
        }
        enqueue(view(header, copied).writerIndex(copied));
        if (!small) {
            enqueue(view(addressOf(payload, offset, frame.length), frame.length).writerIndex(frame.length));
            largePayloadMark = buffersWritten;
        }
        channel.flush();
        return true;
    }

    long mark() {
        return buffersWritten;
    }

    /** After a write error nothing has passed: the reading side reports the end of the link. */
    boolean passed(long mark) {
        ChannelOutboundBuffer unsent = channel.unsafe().outboundBuffer();
        if (unsent == null) {
            return false;
        }
        long passed = buffersWritten - unsent.size();
        if (slab != NO_SLAB && passed >= largePayloadMark) {
            slabs.giveBack(slab);
            slab = NO_SLAB;
        }
        return passed >= mark;
    }

    /** Swaps each buffer that waits in Netty for a copy, so their number and with it every mark stays right. */
    void copyUnsent() {
        ChannelOutboundBuffer unsent = channel.unsafe().outboundBuffer();
        if (unsent == null || passed(largePayloadMark) || slab != NO_SLAB) {
            return;
        }
        int waiting = unsent.size();
        for (int i = 0; i < waiting; i++) {
            ByteBuf original = (ByteBuf) unsent.current();
            ByteBuf replacement;
            if (buffersWritten - waiting + i + 1 == largePayloadMark) {
                ByteBuffer rest = original.nioBuffer();
                slab = slabs.borrow();
                replacement = view(slab, rest.remaining()).writeBytes(rest);
            } else {
                replacement = original.retain();
            }
            unsent.remove();
            unsent.addMessage(replacement, replacement.readableBytes(), channel.voidPromise());
        }
        unsent.addFlush();
    }

    private long addressOf(Memory payload, long offset, int length) {
        if (payload.isNative()) {
            return payload.address() + offset;
        }
        slab = slabs.borrow();
        payload.copyTo(offset, slab, length);
        return slab;
    }

    @SuppressWarnings("FutureReturnValueIgnored") // A void promise reports to the pipeline.
    private void enqueue(ByteBuf buffer) {
        buffersWritten++;
        channel.write(buffer, channel.voidPromise());
    }
}
