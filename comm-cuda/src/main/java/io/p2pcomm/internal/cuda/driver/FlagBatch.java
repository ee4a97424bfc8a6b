package io.p2pcomm.internal.cuda.driver;

import static java.lang.foreign.ValueLayout.JAVA_LONG;

import java.lang.foreign.Arena;
import java.util.Arrays;

/** Collects writes of 32-bit flags and waits for them, which one driver call then queues on a stream in that order. */
public final class FlagBatch {
    private static final int MAX_OPERATIONS = 255;

    /**
     * The size of a {@code CUstreamBatchMemOpParams}. Its first three words are the operation, the address and the value. The
     * rest stay zero, which makes a wait one for "at least", and puts a memory barrier before a write.
     */
    private static final int WORDS = 6;

    private static final int WAIT_VALUE_32 = 1;
    private static final int WRITE_VALUE_32 = 2;

    private final Stream stream;
    private long[] words = new long[4 * WORDS];
    private int count;

    public FlagBatch(Stream stream) {
        this.stream = stream;
    }

    /** Sets a flag, once the stream's earlier work and its stores are complete. */
    public void write(long address, int value) {
        add(WRITE_VALUE_32, address, value);
    }

    /** Holds the stream's later work until a flag has reached the value, as counters that wrap around compare. */
    public void holdUntil(long address, int value) {
        add(WAIT_VALUE_32, address, value);
    }

    private void add(int operation, long address, int value) {
        if (count == MAX_OPERATIONS) {
            flush();
        }
        int at = WORDS * count++;
        if (at == words.length) {
            words = Arrays.copyOf(words, 2 * at);
        }
        words[at] = operation;
        words[at + 1] = address;
        words[at + 2] = Integer.toUnsignedLong(value);
    }

    /** Queues what has been collected, if anything. */
    public void flush() {
        if (count > 0) {
            try (Arena arena = Arena.ofConfined()) {
                long batch = arena.allocateFrom(JAVA_LONG, words).address();
                long on = Handles.value(stream.handle());
                stream.context().check(DriverFunction.BATCH_MEMORY_OPERATIONS, on, count, batch, 0);
            }
            count = 0;
        }
    }
}
