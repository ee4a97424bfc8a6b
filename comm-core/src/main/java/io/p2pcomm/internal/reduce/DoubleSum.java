package io.p2pcomm.internal.reduce;

import io.p2pcomm.internal.memory.Memory;
import java.lang.foreign.ValueLayout;
import java.nio.ByteBuffer;
import java.nio.DoubleBuffer;

/** FLOAT64 SUM straight between native buffers, shaped as {@link FloatSum} is and for its reasons. */
final class DoubleSum {
    private static final int TURN_BYTES = 4 * Double.BYTES;
    private static final long VECTOR_BYTES = 16 * TURN_BYTES;
    private static final ValueLayout.OfDouble DOUBLE = ValueLayout.JAVA_DOUBLE_UNALIGNED;

    /** The highest index in a window. The loop stays scalar unless the compiler sees that byte offsets fit an int. */
    private static final int MAX_INDEX = (1 << 27) - 1;

    private final Windows<DoubleBuffer> windows = new Windows<>(Double.BYTES, ByteBuffer::asDoubleBuffer);

    /** Takes three addresses. */
    void addNative(long a, long b, long sum, long bytes) {
        long done = 0;
        while (bytes - done >= VECTOR_BYTES) {
            int run = (int) Math.min(bytes - done, Windows.MAX_RUN_BYTES) & -TURN_BYTES;
            addRun(a + done, b + done, sum + done, run / Double.BYTES);
            done += run;
        }
        int rest = (int) (bytes - done);
        for (int i = 0; i < rest; i += Double.BYTES) {
            long at = done + i;
            Memory.NATIVE.set(DOUBLE, sum + at, Memory.NATIVE.get(DOUBLE, a + at) + Memory.NATIVE.get(DOUBLE, b + at));
        }
    }

    private void addRun(long a, long b, long sum, int count) {
        addBuffers(
                windows.around(a),
                windows.index(a),
                windows.around(b),
                windows.index(b),
                windows.around(sum),
                windows.index(sum),
                count);
    }

    private static void addBuffers(
            DoubleBuffer x, int a, DoubleBuffer y, int b, DoubleBuffer sums, int sum, int count) {
        a &= MAX_INDEX;
        b &= MAX_INDEX;
        sum &= MAX_INDEX;
        count &= MAX_INDEX;
        for (int i = 0; i < count; i += 4) {
            double s0 = x.get(a + i) + y.get(b + i);
            double s1 = x.get(a + i + 1) + y.get(b + i + 1);
            double s2 = x.get(a + i + 2) + y.get(b + i + 2);
            double s3 = x.get(a + i + 3) + y.get(b + i + 3);
            sums.put(sum + i, s0);
            sums.put(sum + i + 1, s1);
            sums.put(sum + i + 2, s2);
            sums.put(sum + i + 3, s3);
        }
    }
}
