package io.p2pcomm.internal.device;

import io.p2pcomm.internal.memory.Words;
import java.lang.foreign.MemorySegment;

/** A counter in host memory that streams and threads can both set and wait for. Values compare cyclically. */
public final class Flag {
    /** Keeps each on a cache line of its own, and off the next one, which processors fetch along. */
    public static final int SPACING_BYTES = 128;

    /** Further than any stream can run ahead, yet not so far that the comparison turns round. */
    private static final int FAR_AHEAD = 1 << 30;

    private final MemorySegment word;

    public Flag(MemorySegment flags, int index) {
        this.word = flags.asSlice((long) index * SPACING_BYTES, Integer.BYTES);
    }

    public long address() {
        return word.address();
    }

    /** An acquire, so the caller may then read what was written before the flag was set. */
    public boolean hasReached(int value) {
        return Words.getAcquire(word) - value >= 0;
    }

    /** A release, so whoever sees the value also sees what this thread has written. */
    public void set(int value) {
        Words.putRelease(word, value);
    }

    /** Ends every wait for a value that is anywhere near this one. */
    public void releaseWaitsNear(int value) {
        set(value + FAR_AHEAD);
    }
}
