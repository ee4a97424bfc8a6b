package io.p2pcomm.internal.message.wire;

import io.p2pcomm.internal.memory.Memory;
import io.p2pcomm.internal.transport.Frame;
import java.lang.foreign.MemorySegment;

/** The payload of an offer or a piece: four words that say how long the data is and where it lies. It is reused. */
public final class LoanDescriptor {
    static final int BYTES = 4 * Long.BYTES;

    private final long[] words = new long[4];
    private final Memory memory = Memory.of(MemorySegment.ofArray(words));

    /** Takes its values from a frame's payload. */
    public LoanDescriptor read(Frame frame, Memory payload, long offset) {
        if (frame.length != BYTES) {
            throw new ProtocolException("sent a frame of kind " + frame.kind + " with " + frame.length + " bytes");
        }
        Memory.copy(payload, offset, memory, 0, BYTES);
        return this;
    }

    Memory encode(long senderId, long bytes, long region, long offset) {
        words[0] = senderId;
        words[1] = bytes;
        words[2] = region;
        words[3] = offset;
        return memory;
    }

    /** The sender's id for the transfer. Only an offer has one. */
    public long senderId() {
        return words[0];
    }

    public long bytes() {
        return words[1];
    }

    /** An exported region's number, or one of {@link Wire#NO_LOAN}, {@link Wire#HEAP} and {@link Wire#PROCESS}. */
    public long region() {
        return words[2];
    }

    public long offset() {
        return words[3];
    }
}
