package io.p2pcomm.internal.reduce;

import io.p2pcomm.DataType;
import io.p2pcomm.internal.memory.Memory;
import java.lang.foreign.MemorySegment;

/** Computes FLOAT16 in float32, and rounds each result to nearest even. */
final class Float16Kernel implements Kernel.Floating {
    private final short[] left = new short[BLOCK_BYTES / Short.BYTES];
    private final short[] right = new short[BLOCK_BYTES / Short.BYTES];
    private final Memory leftMemory = Memory.of(MemorySegment.ofArray(left));
    private final Memory rightMemory = Memory.of(MemorySegment.ofArray(right));
    private final FloatKernel wide = new FloatKernel();

    @Override
    public Memory left() {
        return leftMemory;
    }

    @Override
    public Memory right() {
        return rightMemory;
    }

    @Override
    public void combine(BuiltInOp op, DataType type, int bytes) {
        int count = bytes / Short.BYTES;
        widen(left, wide.left, count);
        widen(right, wide.right, count);
        wide.combine(op, type, count * Float.BYTES);
        narrow(wide.left, left, count);
    }

    @Override
    public void average(int bytes, int halvings) {
        int count = bytes / Short.BYTES;
        widen(left, wide.left, count);
        widen(right, wide.right, count);
        wide.average(count * Float.BYTES, halvings);
        narrow(wide.left, left, count);
    }

    @Override
    public void divide(int bytes, float divisor) {
        int count = bytes / Short.BYTES;
        widen(left, wide.left, count);
        wide.divide(count * Float.BYTES, divisor);
        narrow(wide.left, left, count);
    }

    private static void widen(short[] from, float[] to, int count) {
        for (int i = 0; i < count; i++) {
            to[i] = Float.float16ToFloat(from[i]);
        }
    }

    private static void narrow(float[] from, short[] to, int count) {
        for (int i = 0; i < count; i++) {
            to[i] = Float.floatToFloat16(from[i]);
        }
    }
}
