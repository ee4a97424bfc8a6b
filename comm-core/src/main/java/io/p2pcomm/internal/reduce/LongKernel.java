package io.p2pcomm.internal.reduce;

import io.p2pcomm.DataType;
import io.p2pcomm.internal.memory.Memory;
import java.lang.foreign.MemorySegment;

/** The loops for 64-bit integers, and for the bitwise operators, to which the width of an element is all one. */
final class LongKernel implements Kernel {
    private final long[] left = new long[BLOCK_BYTES / Long.BYTES];
    private final long[] right = new long[BLOCK_BYTES / Long.BYTES];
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
        int count = bytes / Long.BYTES;
        // Flipping the top bit turns unsigned order into signed order.
        long flip = type == DataType.UINT64 ? Long.MIN_VALUE : 0;
        switch (op) {
            case SUM, AVG -> sum(left, right, count);
            case PRODUCT -> product(left, right, count);
            case MIN -> min(left, right, count, flip);
            case MAX -> max(left, right, count, flip);
            case BIT_AND -> and(left, right, count);
            case BIT_OR -> or(left, right, count);
            case BIT_XOR -> xor(left, right, count);
        }
    }

    private static void sum(long[] a, long[] b, int count) {
        for (int i = 0; i < count; i++) {
            a[i] += b[i];
        }
    }

    private static void product(long[] a, long[] b, int count) {
        for (int i = 0; i < count; i++) {
            a[i] *= b[i];
        }
    }

    private static void min(long[] a, long[] b, int count, long flip) {
        for (int i = 0; i < count; i++) {
            a[i] = Math.min(a[i] ^ flip, b[i] ^ flip) ^ flip;
        }
    }

    private static void max(long[] a, long[] b, int count, long flip) {
        for (int i = 0; i < count; i++) {
            a[i] = Math.max(a[i] ^ flip, b[i] ^ flip) ^ flip;
        }
    }

    private static void and(long[] a, long[] b, int count) {
        for (int i = 0; i < count; i++) {
            a[i] &= b[i];
        }
    }

    private static void or(long[] a, long[] b, int count) {
        for (int i = 0; i < count; i++) {
            a[i] |= b[i];
        }
    }

    private static void xor(long[] a, long[] b, int count) {
        for (int i = 0; i < count; i++) {
            a[i] ^= b[i];
        }
    }
}
