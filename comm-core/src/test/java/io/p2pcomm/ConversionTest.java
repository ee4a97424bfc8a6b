package io.p2pcomm;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;

import java.lang.foreign.MemorySegment;
import java.util.List;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.EnumSource;

class ConversionTest {
    private static CommBuffer halves(short[] bits, DataType type) {
        return CommBuffer.of(MemorySegment.ofArray(bits), type);
    }

    /** Takes every number, the tie above it, and the doubles on either side of that tie, which float32 cannot tell apart. */
    @ParameterizedTest
    @CsvSource({"FLOAT16, 0x7c00", "BFLOAT16, 0x7f80"})
    void everySixteenBitNumberIsReachedByRoundingOnceToNearestEven(DataType type, int infinity) {
        short[] all = new short[infinity];
        IntStream.range(0, infinity).forEach(bits -> all[bits] = (short) bits);
        double[] exact = new double[infinity];
        halves(all, type).convertTo(CommBuffer.of(exact));
        double[] inputs = new double[4 * infinity];
        short[] expected = new short[inputs.length];
        for (int bits = 0; bits < infinity; bits++) {
            assertEquals(
                    type == DataType.FLOAT16 ? Float.float16ToFloat((short) bits) : Float.intBitsToFloat(bits << 16),
                    exact[bits]);
            double step = bits + 1 < infinity ? exact[bits + 1] - exact[bits] : exact[bits] - exact[bits - 1];
            double tie = exact[bits] + step / 2;
            System.arraycopy(
                    new double[] {-exact[bits], tie, Math.nextDown(tie), Math.nextUp(tie)}, 0, inputs, 4 * bits, 4);
            short[] rounded = {(short) (bits | 0x8000), (short) (bits + bits % 2), (short) bits, (short) (bits + 1)};
            System.arraycopy(rounded, 0, expected, 4 * bits, 4);
        }
        short[] actual = new short[inputs.length];
        CommBuffer.of(inputs).convertTo(halves(actual, type));
        assertArrayEquals(expected, actual);
    }

    @ParameterizedTest
    @EnumSource(names = {"FLOAT16", "BFLOAT16"})
    void nansAndInfinitiesStay(DataType type) {
        float[] special = {
            Float.intBitsToFloat(0x7f800001), Float.intBitsToFloat(-1), Float.NEGATIVE_INFINITY, Float.MAX_VALUE
        };
        CommBuffer narrow = halves(new short[4], type);
        CommBuffer.of(special).convertTo(narrow);
        narrow.convertTo(CommBuffer.of(special));
        assertArrayEquals(
                new float[] {Float.NaN, Float.NaN, Float.NEGATIVE_INFINITY, Float.POSITIVE_INFINITY}, special);
    }

    @Test
    void integersOtherCountsAndOverlapsAreRefused() {
        CommBuffer floats = CommBuffer.of(new float[2]);
        for (CommBuffer other : List.of(
                CommBuffer.of(new int[2]),
                CommBuffer.of(new double[3]),
                CommBuffer.of(floats.segment().asSlice(4), DataType.FLOAT16))) {
            assertThrows(IllegalArgumentException.class, () -> floats.convertTo(other));
        }
    }
}
