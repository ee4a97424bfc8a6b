package io.p2pcomm.internal.message;

import io.p2pcomm.internal.memory.Memory;
import io.p2pcomm.internal.transport.Frame;
import io.p2pcomm.internal.transport.Link;
import java.lang.foreign.MemorySegment;
import java.util.ArrayDeque;
import java.util.function.BooleanSupplier;

/** Keeps the frames to one peer in order: those that found the link full wait here, and no others pass them. */
final class FrameQueue {
    private final Link link;
    private final ArrayDeque<BooleanSupplier> waiting = new ArrayDeque<>(0);
    private final Frame frame = new Frame();
    private final long[] words = new long[Wire.WORDS];
    private final Memory wordsMemory = Memory.of(MemorySegment.ofArray(words));
    private boolean empty = true;
    private boolean closed;

    FrameQueue(Link link) {
        this.link = link;
    }

    boolean isEmpty() {
        return empty;
    }

    /** A header to fill and pass straight to another method of this queue. */
    Frame header() {
        return frame;
    }

    /** Writes a frame now, or not at all. */
    boolean tryWrite(Frame header, Memory payload, long offset, long content) {
        return empty && !closed && link.write(header, payload, offset, content);
    }

    /** Queues a write, which is tried until it returns true. */
    void defer(BooleanSupplier write) {
        waiting.add(write);
        empty = false;
    }

    void send(int kind, long tag, long signature, long count) {
        send(frame.set(kind, 0, 0, tag, signature, count), Memory.EMPTY);
    }

    void sendWords(Frame header, long id, long bytes, long region, long offset) {
        words[Wire.WORD_ID] = id;
        words[Wire.WORD_BYTES] = bytes;
        words[Wire.WORD_REGION] = region;
        words[Wire.WORD_OFFSET] = offset;
        send(header, wordsMemory);
    }

    /** Writes a small frame now or later. The header and the payload are the caller's again on return. */
    void send(Frame header, Memory payload) {
        if (!closed && !tryWrite(header, payload, 0, Link.UNIQUE)) {
            Frame keptHeader = header.copy();
            Memory keptPayload = Memory.of(new byte[header.length]);
            Memory.copy(payload, 0, keptPayload, 0, header.length);
            defer(() -> link.write(keptHeader, keptPayload, 0, Link.UNIQUE));
        }
    }

    int flush() {
        int written = 0;
        while (!waiting.isEmpty() && waiting.element().getAsBoolean()) {
            waiting.remove();
            written++;
        }
        empty = waiting.isEmpty();
        return written;
    }

    /** Drops the waiting frames and all later ones, and never touches the link again. */
    void close() {
        closed = true;
        waiting.clear();
        empty = true;
    }
}
