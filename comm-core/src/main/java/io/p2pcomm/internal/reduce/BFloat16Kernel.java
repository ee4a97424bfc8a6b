package io.p2pcomm.internal.reduce;

import io.p2pcomm.DataType;
import io.p2pcomm.internal.memory.Memory;
import java.lang.foreign.MemorySegment;

/**
 * Computes BFLOAT16, the upper half of a float32, in float32, and rounds each result to nearest even. The elements are
 * the two halves of an {@code int}, taken one half at a time, and their bits become floats by a copy: the JIT compiler
 * vectorises neither the widening of a {@code short} nor {@link Float#intBitsToFloat}.
 */
final class BFloat16Kernel implements Kernel.Floating {
    private static final int UPPER = 0xffff0000;

    private final int[] left = new int[BLOCK_BYTES / Integer.BYTES];
    private final int[] right = new int[BLOCK_BYTES / Integer.BYTES];
    private final Memory leftMemory = Memory.of(MemorySegment.ofArray(left));
    private final Memory rightMemory = Memory.of(MemorySegment.ofArray(right));
    private final int[] bits = new int[BLOCK_BYTES / Integer.BYTES];
    private final Memory bitsMemory = Memory.of(MemorySegment.ofArray(bits));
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
        for (int shift = 0; shift <= Short.SIZE; shift += Short.SIZE) {
            widen(left, shift, wide.left(), bytes);
            widen(right, shift, wide.right(), bytes);
            wide.combine(op, type, bytes);
            narrow(shift, bytes);
        }
    }

    @Override
    public void average(int bytes, int halvings) {
        for (int shift = 0; shift <= Short.SIZE; shift += Short.SIZE) {
            widen(left, shift, wide.left(), bytes);
            widen(right, shift, wide.right(), bytes);
            wide.average(bytes, halvings);
            narrow(shift, bytes);
        }
    }

    @Override
    public void divide(int bytes, float divisor) {
        for (int shift = 0; shift <= Short.SIZE; shift += Short.SIZE) {
            widen(left, shift, wide.left(), bytes);
            wide.divide(bytes, divisor);
            narrow(shift, bytes);
        }
    }

    private void widen(int[] pairs, int shift, Memory floats, int bytes) {
        extract(pairs, shift, bits, bytes / Integer.BYTES);
        Memory.copy(bitsMemory, 0, floats, 0, bytes);
    }

    private void narrow(int shift, int bytes) {
        Memory.copy(wide.left(), 0, bitsMemory, 0, bytes);
        roundInto(bits, left, shift, bytes / Integer.BYTES);
    }

    private static void extract(int[] pairs, int shift, int[] floats, int count) {
        for (int i = 0; i < count; i++) {
            floats[i] = (pairs[i] << shift) & UPPER;
        }
    }

    /** A NaN needs no care: it is an operand's or the default one, so its lower half is zero and nothing carries. */
    private static void roundInto(int[] floats, int[] pairs, int shift, int count) {
        int otherHalf = ~(UPPER >>> shift);
        for (int i = 0; i < count; i++) {
            int rounded = (floats[i] + 0x7fff + ((floats[i] >>> Short.SIZE) & 1)) & UPPER;
            pairs[i] = (pairs[i] & otherHalf) | (rounded >>> shift);
        }
    }
}
