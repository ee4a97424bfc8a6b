package io.p2pcomm.internal.transport.tcp;

import io.netty.buffer.ByteBuf;
import io.netty.buffer.Unpooled;
import io.netty.channel.Channel;
import io.p2pcomm.internal.memory.Memory;
import io.p2pcomm.internal.transport.Frame;
import java.nio.ByteBuffer;
import org.jspecify.annotations.Nullable;

/**
 * Hands frames to Netty. Headers and small payloads are copied to an outbox. A large payload goes by address if it is
 * native; of an array, what the socket does not take at once is copied to a slab. A large payload is taken only when
 * nothing else waits in Netty, as the socket's own buffer keeps the wire busy.
 */
final class FrameWriter extends FrameOutput {
    private static final long NO_SLAB = 0;

    private final Slabs slabs;
    private final @Nullable ArraySocket arraySocket;
    private final int outboxBytes;
    private final long outbox;
    private int outboxUsed;
    private long slab = NO_SLAB;

    /** How many buffers have been queued behind the last large payload. It has left once no more than these are unsent. */
    private long behindLarge;

    FrameWriter(Channel channel, FrameOrder order, Slabs slabs) {
        super(channel, order);
        this.slabs = slabs;
        this.arraySocket = ArraySocket.of(channel);
        this.outboxBytes = 2 * (Frame.HEADER_BYTES + Math.max(2048, slabs.smallBytes()));
        this.outbox = slabs.allocate(outboxBytes);
    }

    /** An empty buffer over native memory, which Netty never frees. */
    static ByteBuf view(long address, int length) {
        return Unpooled.wrappedBuffer(Memory.NATIVE.asSlice(address, length).asByteBuffer())
                .clear();
    }

    @Override
    int maxPayload() {
        return slabs.slabBytes();
    }

    @Override
    boolean queue(Frame frame, Memory payload, long offset, int unsent) {
        boolean small = Frame.HEADER_BYTES + frame.length <= outboxBytes / 2;
        int copied = Frame.HEADER_BYTES + (small ? frame.length : 0);
        if (copied > outboxBytes - outboxUsed || (!small && unsent > 0)) {
            return false;
        }
        long header = outbox + outboxUsed;
        outboxUsed += copied;
        writeHeader(frame, header);
        if (small) {
            payload.copyTo(offset, header + Frame.HEADER_BYTES, frame.length);
            midFrame = true;
            enqueue(header, copied);
            behindLarge++;
        } else if (arraySocket != null && payload.array() != null && frame.length >= ArraySocket.LEAST_BYTES) {
            sendArray(arraySocket, header, payload, offset, frame.length);
        } else {
            long address = addressOf(payload, offset, frame.length);
            midFrame = true;
            enqueue(header, copied);
            enqueue(address, frame.length);
            behindLarge = 0;
        }
        return true;
    }

    private void sendArray(ArraySocket socket, long header, Memory array, long offset, int length) {
        slab = slabs.borrow();
        midFrame = true;
        int ofHeader = socket.send(Memory.ANYWHERE, header, Frame.HEADER_BYTES, true);
        int ofArray = ofHeader < Frame.HEADER_BYTES ? 0 : socket.send(array, offset, length, false);
        array.copyTo(offset + ofArray, slab, length - ofArray);
        enqueue(header + ofHeader, Frame.HEADER_BYTES - ofHeader);
        enqueue(slab, length - ofArray);
        behindLarge = 0;
    }

    private long addressOf(Memory payload, long offset, int length) {
        if (payload.isNative()) {
            return payload.address() + offset;
        }
        slab = slabs.borrow();
        payload.copyTo(offset, slab, length);
        return slab;
    }

    @Override
    void onDrained() {
        outboxUsed = 0;
        if (slab != NO_SLAB) {
            slabs.giveBack(slab);
            slab = NO_SLAB;
        }
    }

    /** Swaps the large payload that waits in Netty for a copy. */
    @Override
    void copyUnsent() {
        int unsent = countUnsent();
        if (closeIfTorn() || unsent <= behindLarge || slab != NO_SLAB) {
            return;
        }
        midFrame = true;
        NettyInternals.replaceUnsent(channel, (int) (unsent - behindLarge - 1), original -> {
            ByteBuffer rest = original.nioBuffer();
            slab = slabs.borrow();
            return view(slab, rest.remaining()).writeBytes(rest);
        });
        midFrame = false;
    }
}
