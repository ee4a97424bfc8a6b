package io.p2pcomm.internal.transport.tcp;

import io.p2pcomm.internal.jit.NotInlined;
import io.p2pcomm.internal.memory.Memory;
import io.p2pcomm.internal.transport.Frame;
import io.p2pcomm.internal.transport.FrameSink;
import io.p2pcomm.internal.transport.Words;

/**
 * Cuts a stream of bytes into frames, and says where the next bytes should be read to. Headers and small frames go to an
 * inbox; the rest of a larger payload goes straight to its destination, or to a slab if the sink has none.
 */
final class FrameReader {
    private final Slabs slabs;
    private final FrameSink sink;
    private final Frame frame = new Frame();
    private final int inboxBytes;
    private final long inbox;
    private final Words words;
    private int inboxFilled;

    /** Where the payload of {@link #frame} goes, while one is being read. */
    private long payload = FrameSink.NOWHERE;

    private int payloadFilled;
    private boolean payloadInSlab;
    private boolean landing;
    private boolean broken;

    FrameReader(Slabs slabs, FrameSink sink) {
        this.slabs = slabs;
        this.sink = sink;
        this.inboxBytes = Frame.HEADER_BYTES + slabs.smallBytes();
        this.inbox = slabs.allocate(inboxBytes);
        this.words = new Words(inbox, inboxBytes);
    }

    long nextAddress() {
        return inPayload() ? payload + payloadFilled : inbox + inboxFilled;
    }

    /** Never zero, which epoll would take for the end of the stream. */
    int nextLength() {
        return inPayload() ? frame.length - payloadFilled : inboxBytes - inboxFilled;
    }

    boolean inPayload() {
        return payload != FrameSink.NOWHERE;
    }

    /** Takes bytes that were read elsewhere. */
    void feed(Memory source, int bytes) {
        for (int at = 0; at < bytes && !broken; ) {
            int length = Math.min(nextLength(), bytes - at);
            source.copyTo(at, nextAddress(), length);
            onRead(length);
            at += length;
        }
    }

    /** Takes bytes that were read to {@link #nextAddress}. */
    @NotInlined
    void onRead(int bytes) {
        if (broken) {
            return;
        }
        if (!inPayload()) {
            inboxFilled += bytes;
            parseInbox();
            return;
        }
        payloadFilled += bytes;
        if (payloadFilled < frame.length) {
            sink.onActivity();
            return;
        }
        long start = payload;
        payload = FrameSink.NOWHERE;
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
        }
    }

    private void parseInbox() {
        long at = inbox;
        long end = inbox + inboxFilled;
        while (end - at >= Frame.HEADER_BYTES) {
            frame.read(words, words.get(at), at);
            long body = at + Frame.HEADER_BYTES;
            if (frame.length > slabs.slabBytes()) {
                broken = true;
                inboxFilled = 0;
                sink.onEnd(
                        FrameSink.Ending.BROKEN,
                        "it sent a frame of " + frame.length + " bytes, past the limit of " + slabs.slabBytes());
                return;
            }
            if (frame.length <= end - body) {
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
        Memory.ANYWHERE.copyTo(at, inbox, inboxFilled);
    }

    private void beginPayload(long start, int bytes) {
        long destination = sink.landing(frame);
        landing = destination != FrameSink.NOWHERE;
        payloadInSlab = !landing;
        payload = landing ? destination : slabs.borrow();
        payloadFilled = bytes;
        Memory.ANYWHERE.copyTo(start, payload, bytes);
    }
}
