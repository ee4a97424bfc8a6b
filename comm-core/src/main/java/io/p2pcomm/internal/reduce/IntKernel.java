package io.p2pcomm.internal.reduce;

import io.p2pcomm.DataType;
import io.p2pcomm.internal.memory.Memory;
import java.lang.foreign.MemorySegment;

/**
 * The arithmetic loops for integers of up to 32 bits. Narrower elements are lanes of an {@code int}, taken one lane at a
 * time, because the JIT compiler vectorises neither their comparison nor their widening.
 */
final class IntKernel implements Kernel {
    private final int[] left = new int[BLOCK_BYTES / Integer.BYTES];
    private final int[] right = new int[BLOCK_BYTES / Integer.BYTES];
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
        int count = bytes / Integer.BYTES;
        int width = type.byteSize() * Byte.SIZE;
        if (op == BuiltInOp.SUM) {
            sum(left, right, count, width == 8 ? 0x80808080 : width == 16 ? 0x80008000 : 0x80000000);
            return;
        }
        boolean unsigned = type == DataType.UINT8 || type == DataType.UINT32;
        for (int low = 0; low < Integer.SIZE; low += width) {
            int lane = (-1 >>> (Integer.SIZE - width)) << low;
            // Flipping these bits of a lane, with the others cleared, gives an int that compares as the element does.
            int flip = (unsigned ? 0 : Integer.highestOneBit(lane)) ^ Integer.MIN_VALUE;
            switch (op) {
                case PRODUCT -> product(left, right, count, lane, low);
                case MIN -> min(left, right, count, lane, flip);
                case MAX -> max(left, right, count, lane, flip);
                default -> throw new IllegalArgumentException(op + " is not arithmetic on " + type);
            }
        }
    }

    /** Adds all lanes at once, leaving their top bits out of the addition so that none carries into the next. */
    private static void sum(int[] a, int[] b, int count, int tops) {
        for (int i = 0; i < count; i++) {
            a[i] = ((a[i] & ~tops) + (b[i] & ~tops)) ^ ((a[i] ^ b[i]) & tops);
        }
    }

    private static void product(int[] a, int[] b, int count, int lane, int low) {
        for (int i = 0; i < count; i++) {
            a[i] = (a[i] & ~lane) | (((a[i] & lane) * (b[i] >>> low)) & lane);
        }
    }

    private static void min(int[] a, int[] b, int count, int lane, int flip) {
        for (int i = 0; i < count; i++) {
            a[i] = (a[i] & ~lane) | (Math.min((a[i] & lane) ^ flip, (b[i] & lane) ^ flip) ^ flip);
        }
    }

    private static void max(int[] a, int[] b, int count, int lane, int flip) {
        for (int i = 0; i < count; i++) {
            a[i] = (a[i] & ~lane) | (Math.max((a[i] & lane) ^ flip, (b[i] & lane) ^ flip) ^ flip);
        }
    }
}
