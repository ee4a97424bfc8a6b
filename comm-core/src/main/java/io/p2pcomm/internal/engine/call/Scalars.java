package io.p2pcomm.internal.engine.call;

import io.p2pcomm.DataType;
import io.p2pcomm.internal.memory.Buffer;
import java.lang.foreign.MemorySegment;

/** Room for the numbers of a one-line collective, so that it allocates nothing. A double is kept as its bits. */
public final class Scalars {
    private final long[] words = new long[2];
    private final MemorySegment segment = MemorySegment.ofArray(words);
    private final Buffer longValue = Buffer.wrap(segment.asSlice(0, Long.BYTES), DataType.INT64);
    private final Buffer doubleValue = Buffer.wrap(segment.asSlice(0, Long.BYTES), DataType.FLOAT64);
    private final Buffer longInitial = Buffer.wrap(segment.asSlice(Long.BYTES), DataType.INT64);
    private final Buffer doubleInitial = Buffer.wrap(segment.asSlice(Long.BYTES), DataType.FLOAT64);

    Scalars() {}

    /** Returns the buffer for a call's input and its result, with this in it. */
    public Buffer of(long value) {
        words[0] = value;
        return longValue;
    }

    public Buffer of(double value) {
        words[0] = Double.doubleToRawLongBits(value);
        return doubleValue;
    }

    /** Returns a second buffer, for what a prefix sum starts from. */
    public Buffer initial(long value) {
        words[1] = value;
        return longInitial;
    }

    public Buffer initial(double value) {
        words[1] = Double.doubleToRawLongBits(value);
        return doubleInitial;
    }

    public long longResult() {
        return words[0];
    }

    public double doubleResult() {
        return Double.longBitsToDouble(words[0]);
    }
}
