package io.p2pcomm.internal.device;

import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import java.lang.invoke.VarHandle;

/** A counter in host memory that streams and threads can both set and wait for. Values compare cyclically. */
public final class Flag {
    /** Keeps each on a cache line of its own, and off the next one, which processors fetch along. */
    public static final int SPACING_BYTES = 128;

    private static final VarHandle VALUE = ValueLayout.JAVA_INT.varHandle();

    /** Further than any stream can run ahead, yet not so far that the comparison turns round. */
    private static final int FAR_AHEAD = 1 << 30;

    private final MemorySegment word;

    public Flag(MemorySegment flags, int index) {
        this.word = flags.asSlice((long) index * SPACING_BYTES, Integer.BYTES);
    }

    public long address() {
        return word.address();
    }

    public boolean hasReached(int value) {
        return (int) VALUE.getAcquire(word, 0L) - value >= 0;
    }

    public void set(int value) {
        VALUE.setRelease(word, 0L, value);
    }

    /** Ends every wait for a value that is anywhere near this one. */
    public void releaseWaitsNear(int value) {
        set(value + FAR_AHEAD);
    }
}
