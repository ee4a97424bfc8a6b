package io.p2pcomm.internal.transport.tcp;

import io.netty.buffer.ByteBuf;
import io.netty.buffer.Unpooled;
import io.netty.channel.Channel;
import io.p2pcomm.internal.jit.NotInlined;
import io.p2pcomm.internal.memory.Memory;
import io.p2pcomm.internal.transport.Frame;
import io.p2pcomm.internal.transport.Words;
import java.nio.ByteBuffer;

/**
 * Hands frames to Netty. A large native payload goes by address; headers and small payloads are copied to an outbox,
 * and a large one from the heap to a slab. At most one large payload waits in Netty at a time, as the socket's own
 * buffer keeps the wire busy.
 */
final class FrameWriter implements FrameOutput {
    private static final long NO_SLAB = 0;

    private final Channel channel;
    private final Slabs slabs;
    private final int outboxBytes;
    private final long outbox;
    private final Words words;
    private int outboxUsed;
    private long slab = NO_SLAB;
    private long buffersWritten;
    private long largePayloadMark;

    /**
     * Set while Netty's queue may hold half a frame. If an error leaves it set, the peer would take whatever came next for
     * the rest, so nothing more is written.
     */
    private boolean midFrame;

    private boolean torn;

    FrameWriter(Channel channel, Slabs slabs) {
        this.channel = channel;
        this.slabs = slabs;
        this.outboxBytes = 2 * (Frame.HEADER_BYTES + Math.max(2048, slabs.smallBytes()));
        this.outbox = slabs.allocate(outboxBytes);
        this.words = new Words(outbox, outboxBytes);
    }

    /** An empty buffer over native memory, which Netty never frees. */
    @NotInlined
    static ByteBuf view(long address, int length) {
        return Unpooled.wrappedBuffer(Memory.NATIVE.asSlice(address, length).asByteBuffer())
                .clear();
    }

    @Override
    public int maxPayload() {
        return slabs.slabBytes();
    }

    @Override
    @NotInlined
    public boolean write(Frame frame, Memory payload, long offset) {
        if (closeIfTorn() || NettyInternals.unsentCount(channel) == NettyInternals.CLOSED) {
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
        words.put(header, frame.kindAndLength());
        frame.writeWords(words, header);
        if (small) {
            payload.copyTo(offset, header + Frame.HEADER_BYTES, frame.length);
        }
        ByteBuf head = view(header, copied).writerIndex(copied);
        ByteBuf large = small ? null : view(addressOf(payload, offset, frame.length), frame.length);
        midFrame = true;
        enqueue(head);
        if (large != null) {
            enqueue(large.writerIndex(frame.length));
            largePayloadMark = buffersWritten;
        }
        midFrame = false;
        if (!closeIfTorn()) {
            channel.flush();
        }
        return true;
    }

    @Override
    public void onPipelineError() {
        torn |= midFrame;
    }

    @SuppressWarnings("FutureReturnValueIgnored") // There is nothing to do about a failed close.
    private boolean closeIfTorn() {
        if (midFrame || torn) {
            channel.close();
        }
        return midFrame || torn;
    }

    @Override
    public long mark() {
        return buffersWritten;
    }

    /** After a write error nothing has passed: the reading side reports the end of the link. */
    @Override
    @NotInlined
    public boolean passed(long mark) {
        int unsent = NettyInternals.unsentCount(channel);
        if (unsent == NettyInternals.CLOSED) {
            return false;
        }
        long passed = buffersWritten - unsent;
        if (slab != NO_SLAB && passed >= largePayloadMark) {
            slabs.giveBack(slab);
            slab = NO_SLAB;
        }
        return passed >= mark;
    }

    /** Swaps the large payload that waits in Netty for a copy, so the number of buffers and every mark stay right. */
    @Override
    public void copyUnsent() {
        int unsent = NettyInternals.unsentCount(channel);
        if (closeIfTorn() || unsent == NettyInternals.CLOSED || passed(largePayloadMark) || slab != NO_SLAB) {
            return;
        }
        midFrame = true;
        NettyInternals.replaceUnsent(channel, (int) (largePayloadMark - 1 - (buffersWritten - unsent)), original -> {
            ByteBuffer rest = original.nioBuffer();
            slab = slabs.borrow();
            return view(slab, rest.remaining()).writeBytes(rest);
        });
        midFrame = false;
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
    @NotInlined
    private void enqueue(ByteBuf buffer) {
        buffersWritten++;
        channel.write(buffer, channel.voidPromise());
    }
}
