package io.p2pcomm.internal.memory;

import static java.lang.foreign.ValueLayout.JAVA_DOUBLE_UNALIGNED;
import static java.lang.foreign.ValueLayout.JAVA_FLOAT_UNALIGNED;

import io.p2pcomm.DataType;
import java.lang.foreign.MemorySegment;

/**
 * Converts floats in host memory to another type, rounding once, to nearest even. It goes through float32, a block at a time,
 * in loops over arrays that the JIT compiler makes vector code of. For one thread.
 */
final class FloatConversion {
    private static final int BLOCK = 2048;

    private final DataType from;
    private final DataType to;
    private final int[] bits = new int[BLOCK];
    private final short[] halves = new short[BLOCK];
    private final float[] singles;

    /** The types are different ones. */
    FloatConversion(DataType from, DataType to) {
        this.from = from;
        this.to = to;
        this.singles = new float[from == DataType.FLOAT16 || to == DataType.FLOAT16 ? BLOCK : 0];
    }

    void convert(MemorySegment source, MemorySegment target) {
        long count = source.byteSize() / from.byteSize();
        for (long done = 0; done < count; done += BLOCK) {
            int length = (int) Math.min(BLOCK, count - done);
            load(source.asSlice(done * from.byteSize(), (long) length * from.byteSize()), length);
            store(target.asSlice(done * to.byteSize(), (long) length * to.byteSize()), length);
        }
    }

    private void load(MemorySegment block, int length) {
        switch (from) {
            case FLOAT32 -> MemorySegment.ofArray(bits).copyFrom(block);
            case BFLOAT16 -> {
                MemorySegment.ofArray(halves).copyFrom(block);
                widenBfloat16(halves, bits, length);
            }
            case FLOAT16 -> {
                MemorySegment.ofArray(halves).copyFrom(block);
                widenFloat16(halves, singles, length);
                MemorySegment.ofArray(bits).copyFrom(prefix(MemorySegment.ofArray(singles), length * Float.BYTES));
            }
            default -> {
                for (int i = 0; i < length; i++) {
                    double value = block.getAtIndex(JAVA_DOUBLE_UNALIGNED, i);
                    bits[i] = to == DataType.FLOAT32 ? Float.floatToRawIntBits((float) value) : roundToOdd(value);
                }
            }
        }
    }

    private void store(MemorySegment block, int length) {
        MemorySegment loaded = prefix(MemorySegment.ofArray(bits), length * Float.BYTES);
        switch (to) {
            case FLOAT32 -> block.copyFrom(loaded);
            case BFLOAT16 -> {
                narrowToBfloat16(bits, halves, length);
                block.copyFrom(prefix(MemorySegment.ofArray(halves), length * Short.BYTES));
            }
            case FLOAT16 -> {
                MemorySegment.ofArray(singles).copyFrom(loaded);
                narrowToFloat16(singles, halves, length);
                block.copyFrom(prefix(MemorySegment.ofArray(halves), length * Short.BYTES));
            }
            default -> {
                for (int i = 0; i < length; i++) {
                    block.setAtIndex(JAVA_DOUBLE_UNALIGNED, i, loaded.getAtIndex(JAVA_FLOAT_UNALIGNED, i));
                }
            }
        }
    }

    private static MemorySegment prefix(MemorySegment array, int bytes) {
        return array.asSlice(0, bytes);
    }

    /** Rounds toward zero and sets the lowest bit if that dropped anything, so that a second rounding meets no false tie. */
    private static int roundToOdd(double value) {
        float nearest = (float) value;
        int rounded = Float.floatToRawIntBits(nearest);
        if (nearest == value || Double.isNaN(value)) {
            return rounded;
        }
        return (Math.abs(nearest) > Math.abs(value) ? rounded - 1 : rounded) | 1;
    }

    private static void widenBfloat16(short[] narrow, int[] wide, int length) {
        for (int i = 0; i < length; i++) {
            wide[i] = narrow[i] << Short.SIZE;
        }
    }

    /** A NaN is made quiet and not rounded, which could carry it to an infinity. Two loops, as one would not be vectorised. */
    private static void narrowToBfloat16(int[] wide, short[] narrow, int length) {
        for (int i = 0; i < length; i++) {
            int value = wide[i];
            int isNan = (0x7f800000 - (value & 0x7fffffff)) >> 31;
            int rounded = value + ((0x7fff + ((value >>> Short.SIZE) & 1)) & ~isNan);
            wide[i] = (rounded | (isNan & 0x400000)) >>> Short.SIZE;
        }
        for (int i = 0; i < length; i++) {
            narrow[i] = (short) wide[i];
        }
    }

    private static void widenFloat16(short[] narrow, float[] wide, int length) {
        for (int i = 0; i < length; i++) {
            wide[i] = Float.float16ToFloat(narrow[i]);
        }
    }

    private static void narrowToFloat16(float[] wide, short[] narrow, int length) {
        for (int i = 0; i < length; i++) {
            narrow[i] = Float.floatToFloat16(wide[i]);
        }
    }
}
