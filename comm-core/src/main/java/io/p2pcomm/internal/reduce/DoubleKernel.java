package io.p2pcomm.internal.reduce;

import io.p2pcomm.DataType;
import io.p2pcomm.internal.memory.Memory;
import java.lang.foreign.MemorySegment;

/** The loops for FLOAT64. */
final class DoubleKernel implements Kernel.Floating {
    private final double[] left = new double[BLOCK_BYTES / Double.BYTES];
    private final double[] right = new double[BLOCK_BYTES / Double.BYTES];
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
        int count = bytes / Double.BYTES;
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
        scaledSum(left, right, bytes / Double.BYTES, Halvings.leftFactor(halvings), Halvings.rightFactor(halvings));
    }

    @Override
    public void divide(int bytes, float divisor) {
        quotient(left, bytes / Double.BYTES, divisor);
    }

    private static void sum(double[] a, double[] b, int count) {
        for (int i = 0; i < count; i++) {
            a[i] += b[i];
        }
    }

    private static void scaledSum(double[] a, double[] b, int count, double aFactor, double bFactor) {
        for (int i = 0; i < count; i++) {
            a[i] = a[i] * aFactor + b[i] * bFactor;
        }
    }

    private static void product(double[] a, double[] b, int count) {
        for (int i = 0; i < count; i++) {
            a[i] *= b[i];
        }
    }

    private static void min(double[] a, double[] b, int count) {
        for (int i = 0; i < count; i++) {
            a[i] = Math.min(a[i], b[i]);
        }
    }

    private static void max(double[] a, double[] b, int count) {
        for (int i = 0; i < count; i++) {
            a[i] = Math.max(a[i], b[i]);
        }
    }

    private static void quotient(double[] a, int count, double divisor) {
        for (int i = 0; i < count; i++) {
            a[i] /= divisor;
        }
    }
}
