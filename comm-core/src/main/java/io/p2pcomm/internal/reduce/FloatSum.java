package io.p2pcomm.internal.reduce;

import io.p2pcomm.internal.jit.NotInlined;
import io.p2pcomm.internal.memory.Memory;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import java.nio.ByteBuffer;
import java.nio.FloatBuffer;
import org.jspecify.annotations.Nullable;

/**
 * FLOAT32 SUM straight between the buffers, with none of a {@link Kernel}'s copies: it is what training spends its time on.
 *
 * <p>Three things make the JIT compiler vectorise these loops. Each turn computes four sums before it stores any, so they
 * form a vector whether or not the buffers overlap. Native memory is read through a {@link FloatBuffer}, because floats
 * from a {@link MemorySegment} stay scalar. And the indexes are masked: see {@link #MAX_INDEX}. After any change here,
 * run {@code scripts/VectorCheck.java}.
 */
final class FloatSum {
    /** Shorter runs take a plain loop, which starts faster, and which keeps them out of the vector loops' profiles. */
    private static final long VECTOR_BYTES = 2048;

    private static final int TURN_BYTES = 4 * Float.BYTES;

    /** Masking with this changes no index, but shows the compiler that sums of them cannot overflow. */
    private static final int MAX_INDEX = (1 << 29) - 1;

    private static final ValueLayout.OfFloat FLOAT = ValueLayout.JAVA_FLOAT_UNALIGNED;

    private final Windows<FloatBuffer> windows = new Windows<>(Float.BYTES, ByteBuffer::asFloatBuffer);

    /** Adds as many leading bytes as it has a loop for, and returns how many; perhaps none. */
    long add(Memory left, long leftOffset, Memory right, long rightOffset, Memory into, long intoOffset, long bytes) {
        long a = left.address() + leftOffset;
        long b = right.address() + rightOffset;
        long sum = into.address() + intoOffset;
        if (left.isNative() && right.isNative() && into.isNative()) {
            addNative(a, b, sum, bytes);
            return bytes;
        }
        if (left.isNative() == right.isNative()) {
            return 0;
        }
        return left.isNative() ? addToArray(a, right, b, into, sum, bytes) : addToArray(b, left, a, into, sum, bytes);
    }

    private void addNative(long a, long b, long sum, long bytes) {
        long done = 0;
        while (bytes - done >= VECTOR_BYTES) {
            int run = run(bytes - done);
            addBuffers(
                    windows.around(a + done),
                    windows.index(a + done),
                    windows.around(b + done),
                    windows.index(b + done),
                    windows.around(sum + done),
                    windows.index(sum + done),
                    run / Float.BYTES);
            done += run;
        }
        int rest = (int) (bytes - done);
        for (int i = 0; i < rest; i += Float.BYTES) {
            long at = done + i;
            Memory.NATIVE.set(FLOAT, sum + at, Memory.NATIVE.get(FLOAT, a + at) + Memory.NATIVE.get(FLOAT, b + at));
        }
    }

    /** The case of a caller with {@code float[]}s, whose peer's operands are in a link's memory. */
    private long addToArray(long a, Memory other, long b, Memory into, long sum, long bytes) {
        float[] operands = floats(other);
        float[] sums = floats(into);
        if (operands == null || sums == null || (b | sum) % Float.BYTES != 0 || (b | sum) / Float.BYTES > MAX_INDEX) {
            return 0;
        }
        if (bytes < VECTOR_BYTES) {
            for (int i = 0; i < (int) bytes / Float.BYTES; i++) {
                float incoming = Memory.NATIVE.get(FLOAT, a + (long) i * Float.BYTES);
                sums[(int) (sum / Float.BYTES) + i] = incoming + operands[(int) (b / Float.BYTES) + i];
            }
            return bytes;
        }
        int run = run(bytes);
        addArrays(
                windows.around(a),
                windows.index(a),
                operands,
                (int) (b / Float.BYTES),
                sums,
                (int) (sum / Float.BYTES),
                run / Float.BYTES);
        return run;
    }

    private static float @Nullable [] floats(Memory memory) {
        MemorySegment array = memory.array();
        return array != null && array.heapBase().orElse(null) instanceof float[] floats ? floats : null;
    }

    private static int run(long bytes) {
        return (int) Math.min(bytes, Windows.MAX_RUN_BYTES) & -TURN_BYTES;
    }

    @NotInlined
    private static void addBuffers(FloatBuffer x, int a, FloatBuffer y, int b, FloatBuffer sums, int sum, int count) {
        a &= MAX_INDEX;
        b &= MAX_INDEX;
        sum &= MAX_INDEX;
        count &= MAX_INDEX;
        for (int i = 0; i < count; i += 4) {
            float s0 = x.get(a + i) + y.get(b + i);
            float s1 = x.get(a + i + 1) + y.get(b + i + 1);
            float s2 = x.get(a + i + 2) + y.get(b + i + 2);
            float s3 = x.get(a + i + 3) + y.get(b + i + 3);
            sums.put(sum + i, s0);
            sums.put(sum + i + 1, s1);
            sums.put(sum + i + 2, s2);
            sums.put(sum + i + 3, s3);
        }
    }

    @NotInlined
    private static void addArrays(FloatBuffer x, int a, float[] y, int b, float[] sums, int sum, int count) {
        a &= MAX_INDEX;
        b &= MAX_INDEX;
        sum &= MAX_INDEX;
        count &= MAX_INDEX;
        for (int i = 0; i < count; i += 4) {
            float s0 = x.get(a + i) + y[b + i];
            float s1 = x.get(a + i + 1) + y[b + i + 1];
            float s2 = x.get(a + i + 2) + y[b + i + 2];
            float s3 = x.get(a + i + 3) + y[b + i + 3];
            sums[sum + i] = s0;
            sums[sum + i + 1] = s1;
            sums[sum + i + 2] = s2;
            sums[sum + i + 3] = s3;
        }
    }
}
