package io.p2pcomm.internal.transport.tcp;

import io.p2pcomm.internal.memory.Memory;
import io.p2pcomm.internal.memory.Words;
import io.p2pcomm.internal.transport.Frame;
import io.p2pcomm.internal.transport.FrameSink;
import org.jspecify.annotations.Nullable;

/**
 * Cuts a stream of bytes into frames, and says where the next bytes should be read to. Headers and small frames go to an
 * inbox; the rest of a larger payload goes straight to its destination, or to a slab if the sink has none.
 *
 * <p>At a frame that is not due yet, because an earlier one is coming on another connection, the reader is <i>held</i>: it
 * only collects what it is given, until it is {@linkplain #resume resumed}.
 */
final class FrameReader {
    private final Slabs slabs;
    private final FrameSink sink;
    private final Frame frame = new Frame();
    private final FrameOrder order;
    private final boolean fillsArrays;

    /** A header and a small payload. More is not read at once, or it could not go straight to its destination. */
    private final int readBytes;

    private int inboxBytes;
    private long inbox;
    private int inboxFilled;

    /** Where the payload of {@link #frame} goes, while one is being read. */
    private long payload = FrameSink.NOWHERE;

    /** The payload's destination if that is in Java's heap. What Netty reads of it then passes through the inbox. */
    private @Nullable Memory array;

    private int payloadFilled;
    private boolean payloadInSlab;
    private boolean landing;
    private boolean held;
    private boolean discarding;

    /** @param fillsArrays whether long payloads will come by {@link #feed} or {@link #readToArray} */
    FrameReader(Slabs slabs, FrameOrder order, FrameSink sink, boolean fillsArrays) {
        this.fillsArrays = fillsArrays;
        this.slabs = slabs;
        this.order = order;
        this.sink = sink;
        this.readBytes = Frame.HEADER_BYTES + slabs.smallBytes();
        this.inboxBytes = readBytes;
        this.inbox = slabs.allocate(inboxBytes);
    }

    long nextAddress() {
        return array != null ? inbox : inPayload() ? payload + payloadFilled : inbox + inboxFilled;
    }

    /** Never zero, which epoll would take for the end of the stream. */
    int nextLength() {
        return array != null ? Math.min(wanted(), readBytes) : wanted();
    }

    /** How many bytes it takes to fill the payload, or else the inbox. */
    int wanted() {
        return inPayload() ? frame.length - payloadFilled : (held ? inboxBytes : readBytes) - inboxFilled;
    }

    /** Takes what the socket has for an array. The last byte is left to Netty, so that only its reads end a frame. */
    void readToArray(ArraySocket socket) {
        if (array != null && wanted() > readBytes) {
            int bytes = socket.receive(array, payloadFilled, wanted() - 1);
            payloadFilled += bytes;
            if (bytes > 0) {
                sink.onActivity();
            }
        }
    }

    boolean inPayload() {
        return payload != FrameSink.NOWHERE;
    }

    boolean isHeld() {
        return held;
    }

    /** Goes on if the frame at which this is held has become due, and returns whether it had. */
    boolean resume() {
        if (!held || FrameOrder.numberIn(Words.get(inbox)) != order.due) {
            return false;
        }
        parseInbox();
        return true;
    }

    /** Drops all that has not been delivered, and all that comes later. */
    void discard() {
        discarding = true;
        held = false;
        inboxFilled = 0;
        payload = FrameSink.NOWHERE;
        array = null;
    }

    /** Takes bytes that were read elsewhere. */
    void feed(Memory source, int bytes) {
        for (int at = 0; at < bytes && !discarding; ) {
            int length = Math.min(wanted(), bytes - at);
            if (array != null) {
                Memory.copy(source, at, array, payloadFilled, length);
                onPayload(length);
            } else {
                source.copyTo(at, nextAddress(), length);
                onRead(length);
            }
            at += length;
        }
    }

    /** Takes bytes that were read to {@link #nextAddress}. */
    void onRead(int bytes) {
        if (discarding) {
            return;
        }
        if (!inPayload()) {
            inboxFilled += bytes;
            parseInbox();
            return;
        }
        if (array != null) {
            array.copyFrom(inbox, payloadFilled, bytes);
        }
        onPayload(bytes);
    }

    private void onPayload(int bytes) {
        payloadFilled += bytes;
        if (payloadFilled < frame.length) {
            sink.onActivity();
            return;
        }
        long start = payload;
        payload = FrameSink.NOWHERE;
        array = null;
        order.due++;
        if (landing) {
            sink.onLanded(frame);
        } else {
            sink.onFrame(frame, Memory.ANYWHERE, start);
        }
        if (payloadInSlab) {
            slabs.giveBack(start);
        }
    }

    void abandonLanding() {
        if (inPayload() && !payloadInSlab) {
            payload = slabs.borrow();
            payloadInSlab = true;
            array = null;
        }
    }

    private void parseInbox() {
        long at = inbox;
        long end = inbox + inboxFilled;
        held = false;
        while (end - at >= Frame.HEADER_BYTES) {
            long firstWord = Words.get(at);
            frame.read(firstWord, at);
            long body = at + Frame.HEADER_BYTES;
            if (frame.length > slabs.slabBytes()) {
                discard();
                sink.onEnd(
                        FrameSink.Ending.BROKEN,
                        "it sent a frame of " + frame.length + " bytes, past the limit of " + slabs.slabBytes());
                return;
            }
            if (FrameOrder.numberIn(firstWord) != order.due) {
                held = true;
                break;
            } else if (frame.length <= end - body) {
                order.due++;
                sink.onFrame(frame, Memory.ANYWHERE, body);
                at = body + frame.length;
            } else if (frame.length > slabs.smallBytes()) {
                beginPayload(body, (int) (end - body));
                at = end;
            } else {
                break;
            }
        }
        inboxFilled = (int) (end - at);
        if (inboxFilled == inboxBytes) {
            // TLS gives out whole records, and Netty reads on from a socket that has been reset, wanted or not.
            inbox = slabs.allocate(2 * inboxBytes);
            inboxBytes *= 2;
        }
        if (at != inbox) {
            Memory.ANYWHERE.copyTo(at, inbox, inboxFilled);
        }
    }

    private void beginPayload(long start, int bytes) {
        long destination = sink.landing(frame);
        if (destination == FrameSink.NOWHERE && fillsArrays && frame.length >= ArraySocket.LEAST_BYTES) {
            array = sink.landingInArray(frame);
        }
        landing = destination != FrameSink.NOWHERE || array != null;
        payloadInSlab = !landing;
        payloadFilled = bytes;
        if (array != null) {
            payload = inbox;
            array.copyFrom(start, 0, bytes);
        } else {
            payload = landing ? destination : slabs.borrow();
            Memory.ANYWHERE.copyTo(start, payload, bytes);
        }
    }
}
