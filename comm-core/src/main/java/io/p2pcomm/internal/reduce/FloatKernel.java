package io.p2pcomm.internal.reduce;

import io.p2pcomm.DataType;
import io.p2pcomm.internal.memory.Memory;
import java.lang.foreign.MemorySegment;

/** The loops for FLOAT32, which the 16-bit floats use too. */
final class FloatKernel implements Kernel.Floating {
    // Long enough for a block of 16-bit floats, widened.
    final float[] left = new float[BLOCK_BYTES / Short.BYTES];
    final float[] right = new float[BLOCK_BYTES / Short.BYTES];
    private final Memory leftMemory = Memory.of(MemorySegment.ofArray(left));
    private final Memory rightMemory = Memory.of(MemorySegment.ofArray(right));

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
        int count = bytes / Float.BYTES;
        switch (op) {
            case SUM -> sum(left, right, count);
            case PRODUCT -> product(left, right, count);
            case MIN -> min(left, right, count);
            case MAX -> max(left, right, count);
            case AVG, BIT_AND, BIT_OR, BIT_XOR -> throw new IllegalArgumentException(op + " does not combine " + type);
        }
    }

    @Override
    public void average(int bytes, int halvings) {
        scaledSum(left, right, bytes / Float.BYTES, Halvings.leftFactor(halvings), Halvings.rightFactor(halvings));
    }

    @Override
    public void divide(int bytes, float divisor) {
        quotient(left, bytes / Float.BYTES, divisor);
    }

    private static void sum(float[] a, float[] b, int count) {
        for (int i = 0; i < count; i++) {
            a[i] += b[i];
        }
    }

    private static void scaledSum(float[] a, float[] b, int count, float aFactor, float bFactor) {
        for (int i = 0; i < count; i++) {
            a[i] = a[i] * aFactor + b[i] * bFactor;
        }
    }

    private static void product(float[] a, float[] b, int count) {
        for (int i = 0; i < count; i++) {
            a[i] *= b[i];
        }
    }

    private static void min(float[] a, float[] b, int count) {
        for (int i = 0; i < count; i++) {
            a[i] = Math.min(a[i], b[i]);
        }
    }

    private static void max(float[] a, float[] b, int count) {
        for (int i = 0; i < count; i++) {
            a[i] = Math.max(a[i], b[i]);
        }
    }

    private static void quotient(float[] a, int count, float divisor) {
        for (int i = 0; i < count; i++) {
            a[i] /= divisor;
        }
    }
}
