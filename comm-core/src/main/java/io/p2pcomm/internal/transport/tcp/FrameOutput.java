package io.p2pcomm.internal.transport.tcp;

import io.netty.channel.Channel;
import io.p2pcomm.internal.memory.Memory;
import io.p2pcomm.internal.memory.Words;
import io.p2pcomm.internal.transport.Frame;
import io.p2pcomm.internal.transport.Link;

/** The writing side of one connection. {@link Link} says what the methods promise. */
abstract sealed class FrameOutput permits FrameWriter, TlsFrameWriter {
    final Channel channel;
    private final FrameOrder order;

    /** All of this connection's frames with lower numbers are known to have left. */
    private long oldestUnsent;

    /**
     * Set while Netty's queue may hold half a frame. If an error leaves it set, the peer would take whatever came next for
     * the rest, so nothing more is written.
     */
    boolean midFrame;

    private boolean torn;

    FrameOutput(Channel channel, FrameOrder order) {
        this.channel = channel;
        this.order = order;
    }

    abstract int maxPayload();

    /**
     * Queues a frame if there is room, and then leaves {@link #midFrame} set.
     *
     * @param unsent how many buffers Netty still holds
     */
    abstract boolean queue(Frame frame, Memory payload, long offset, int unsent);

    void copyUnsent() {}

    /** Called when Netty is found to hold nothing. */
    void onDrained() {}

    final boolean write(Frame frame, Memory payload, long offset) {
        int unsent = closeIfTorn() ? NettyInternals.CLOSED : countUnsent();
        if (unsent == NettyInternals.CLOSED || !queue(frame, payload, offset, unsent)) {
            return false;
        }
        order.written++;
        midFrame = false;
        if (!closeIfTorn()) {
            channel.flush();
        }
        return true;
    }

    /** After a write error nothing more passes: the reading side reports the end of the link. */
    final boolean passed(long mark) {
        return mark <= oldestUnsent || countUnsent() == 0;
    }

    /** How many buffers Netty still holds, or {@link NettyInternals#CLOSED}. */
    final int countUnsent() {
        int unsent = NettyInternals.unsentCount(channel);
        if (unsent == 0) {
            oldestUnsent = order.written;
            onDrained();
        }
        return unsent;
    }

    final void writeHeader(Frame frame, long address) {
        Words.put(address, order.numbered(frame.kindAndLength()));
        frame.writeWords(address);
    }

    @SuppressWarnings("FutureReturnValueIgnored") // A void promise reports to the pipeline.
    final void enqueue(long address, int length) {
        if (length > 0) {
            channel.write(FrameWriter.view(address, length).writerIndex(length), channel.voidPromise());
        }
    }

    /** Netty reports a write that it could not queue to the pipeline, and not to its caller. */
    final void onPipelineError() {
        torn |= midFrame;
    }

    @SuppressWarnings("FutureReturnValueIgnored") // There is nothing to do about a failed close.
    final boolean closeIfTorn() {
        if (midFrame || torn) {
            channel.close();
        }
        return midFrame || torn;
    }
}
