package io.p2pcomm.internal.message.wire;

import io.p2pcomm.internal.memory.Memory;
import io.p2pcomm.internal.transport.Frame;
import io.p2pcomm.internal.transport.Link;
import java.util.ArrayDeque;
import java.util.function.BooleanSupplier;

/**
 * Keeps the frames to one peer in order: those that found the link full wait here, and no others pass them. The thread
 * that calls must hold the rank's lock.
 */
public final class FrameQueue {
    /** From {@link #tryWriteData}: nothing was written. */
    public static final int NO_ROOM = -1;

    private final Link link;
    private final ArrayDeque<BooleanSupplier> waiting = new ArrayDeque<>(0);
    private final Frame frame = new Frame();
    private final LoanDescriptor descriptor = new LoanDescriptor();

    /** Mirrors {@code waiting.isEmpty()}, which every turn of the progress loop asks. */
    private boolean empty = true;

    private boolean closed;

    public FrameQueue(Link link) {
        this.link = link;
    }

    public boolean isEmpty() {
        return empty;
    }

    /** Whether this rank has ended its dealings with the peer. */
    public boolean isClosed() {
        return closed;
    }

    /** A header to fill and pass straight to another method of this queue. */
    public Frame header() {
        return frame;
    }

    /**
     * Writes as much of a message's remaining bytes as one data frame holds, now or not at all.
     *
     * @param receiverId the receiver's id for the transfer
     * @param content see {@link Link#write}
     * @return how many bytes were written, or {@link #NO_ROOM}
     */
    public int tryWriteData(
            long receiverId,
            boolean toDevice,
            long messageOffset,
            long remaining,
            Memory source,
            long sourceOffset,
            long content) {
        int length = (int) Math.min(remaining, messageOffset == 0 ? link.firstPayload() : link.maxPayload());
        frame.set(Wire.DATA, length, 0, receiverId, toDevice ? 1 : 0, messageOffset);
        return tryWrite(frame, source, sourceOffset, content) ? length : NO_ROOM;
    }

    private boolean tryWrite(Frame header, Memory payload, long offset, long content) {
        return empty && !closed && link.write(header, payload, offset, content);
    }

    /** Queues a write, which {@link #flush} tries until it returns true. */
    public void defer(BooleanSupplier write) {
        waiting.add(write);
        empty = false;
    }

    /** Writes a frame with no payload, now or later. */
    public void send(int kind, long tag, long signature, long count) {
        send(frame.set(kind, 0, 0, tag, signature, count), Memory.EMPTY);
    }

    /** Writes an offer or a piece, now or later. This sets the header's length. */
    public void sendLoan(Frame header, long senderId, long bytes, long region, long offset) {
        header.length = LoanDescriptor.BYTES;
        send(header, descriptor.encode(senderId, bytes, region, offset));
    }

    /** Writes a small frame now or later. The header and the payload are the caller's again on return. */
    public void send(Frame header, Memory payload) {
        if (!closed && !tryWrite(header, payload, 0, Link.UNIQUE)) {
            Frame keptHeader = header.copy();
            Memory keptPayload = Memory.of(payload.toByteArray(0, header.length));
            defer(() -> link.write(keptHeader, keptPayload, 0, Link.UNIQUE));
        }
    }

    /** Writes waiting frames until the link is full, and returns how many. */
    public int flush() {
        int written = 0;
        while (!waiting.isEmpty() && waiting.element().getAsBoolean()) {
            waiting.remove();
            written++;
        }
        empty = waiting.isEmpty();
        return written;
    }

    /** Drops the waiting frames and all later ones, and never touches the link again. */
    public void close() {
        closed = true;
        waiting.clear();
        empty = true;
    }
}
