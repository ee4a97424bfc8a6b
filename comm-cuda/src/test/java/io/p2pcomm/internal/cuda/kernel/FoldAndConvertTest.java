package io.p2pcomm.internal.cuda.kernel;

import static io.p2pcomm.DataType.BFLOAT16;
import static io.p2pcomm.DataType.FLOAT16;
import static io.p2pcomm.DataType.FLOAT32;
import static io.p2pcomm.DataType.FLOAT64;
import static io.p2pcomm.internal.cuda.kernel.KernelsTest.get;
import static io.p2pcomm.internal.cuda.kernel.KernelsTest.infinity;
import static io.p2pcomm.internal.cuda.kernel.KernelsTest.isNan;
import static io.p2pcomm.internal.cuda.kernel.KernelsTest.set;
import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;

import io.p2pcomm.DataType;
import io.p2pcomm.cuda.TestDriver;
import io.p2pcomm.internal.cuda.driver.Context;
import io.p2pcomm.internal.cuda.driver.Stream;
import io.p2pcomm.internal.memory.Memory;
import io.p2pcomm.internal.memory.NativeLoops;
import io.p2pcomm.internal.reduce.BuiltInOp;
import io.p2pcomm.internal.reduce.Halvings;
import io.p2pcomm.internal.reduce.HostReducer;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.List;
import java.util.Random;
import java.util.stream.IntStream;
import java.util.stream.LongStream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;

/** The kernels with many inputs, and those that convert, over one allocation whose other bytes must not change. */
@ExtendWith(TestDriver.class)
class FoldAndConvertTest {
    private static final int BYTES = 64 << 10;
    private static final int INPUT_BYTES = 2048;
    private static final List<DataType> FLOATS = List.of(FLOAT16, BFLOAT16, FLOAT32, FLOAT64);

    private final Random random = new Random(1);
    private Context context;
    private Stream stream;
    private Kernels kernels;
    private long base;

    @BeforeEach
    void open() {
        TestDriver.set("STANDIN_KERNELS", "1");
        context = new Context(0);
        stream = Stream.create(context);
        kernels = new Kernels(context);
        base = context.allocate(BYTES);
    }

    @AfterEach
    void close() {
        if (context != null) {
            stream.destroy();
            kernels.unload();
            context.free(base);
            context.close();
        }
    }

    @Test
    void manyInputsGiveTheBitsOfTheHostsStepsInTheGivenOrder() {
        for (DataType type : DataType.values()) {
            boolean floats = type.isFloatingPoint();
            fold(floats ? BuiltInOp.AVG : BuiltInOp.SUM, type, 3, 0);
            fold(BuiltInOp.MIN, type, 4, type.byteSize());
            fold(BuiltInOp.PRODUCT, type, Kernels.MAX_INPUTS, 0);
        }
        fold(BuiltInOp.AVG, BFLOAT16, 17, 0);
    }

    @Test
    void sevenInputsAndADivisionAreOneLaunch() {
        TestDriver.assumeStandIn("to count");
        int before = TestDriver.count("launches");
        fold(BuiltInOp.AVG, FLOAT32, 7, 0);
        assertEquals(1, TestDriver.count("launches") - before);
    }

    @Test
    void aPartialResultNeverOverwritesAnInput() {
        long[] inputs = LongStream.range(0, 9).map(i -> base + 16 * i).toArray();
        assertThrows(
                IllegalArgumentException.class,
                () -> kernels.reduce(stream, BuiltInOp.SUM, FLOAT32, inputs, inputs[8], 16));
    }

    /** Reduces into the third input, from the highest address down, with the first input out of line by {@code skew}. */
    private void fold(BuiltInOp op, DataType type, int inputs, int skew) {
        int size = type.byteSize();
        int bytes = INPUT_BYTES - 32;
        byte[] before = new byte[BYTES];
        random.nextBytes(before);
        for (int i = 0; type.isFloatingPoint() && i < BYTES / size; i++) {
            set(before, type, i, nearest(random.nextGaussian(), type));
        }
        int[] offsets = IntStream.range(0, inputs)
                .map(i -> (inputs - i) * INPUT_BYTES + size + (i == 0 ? skew : 0))
                .toArray();
        byte[] expected = before.clone();
        Memory partial = Memory.of(new byte[bytes]);
        HostReducer host = new HostReducer(NativeLoops.best());
        Memory.copy(Memory.of(before), offsets[0], partial, 0, bytes);
        for (int i = 1; i < inputs; i++) {
            host.reduce(op, Halvings.of(i, 1), type, partial, 0, Memory.of(before), offsets[i], partial, 0, bytes);
        }
        if (op == BuiltInOp.AVG && Halvings.needsDivision(inputs)) {
            host.divide(type, partial, 0, bytes, Halvings.divisor(inputs));
        }
        Memory.copy(partial, 0, Memory.of(expected), offsets[2], bytes);
        long[] addresses = IntStream.of(offsets).mapToLong(at -> base + at).toArray();
        assertArrayEquals(
                expected,
                onDevice(before, () -> kernels.reduce(stream, op, type, addresses, addresses[2], bytes)),
                op + " of " + inputs + " " + type);
    }

    @Test
    void conversionsRoundOnceToNearestEvenAtAnyAlignment() {
        for (DataType from : FLOATS) {
            for (DataType to : FLOATS) {
                if (from != to) {
                    convert(from, 0, to, 0);
                    convert(from, 1, to, 1);
                    convert(from, 0, to, 1);
                }
            }
        }
    }

    private void convert(DataType from, int fromIndex, DataType to, int toSkew) {
        long[] values = hardCases(from, to);
        int toIndex = BYTES / 2 / to.byteSize() + toSkew;
        byte[] before = new byte[BYTES];
        for (int i = 0; i < values.length; i++) {
            set(before, from, fromIndex + i, values[i]);
        }
        byte[] expected = before.clone();
        for (int i = 0; i < values.length; i++) {
            set(expected, to, toIndex + i, converted(values[i], from, to));
        }
        long source = base + (long) fromIndex * from.byteSize();
        long target = base + (long) toIndex * to.byteSize();
        byte[] actual = onDevice(before, () -> kernels.convert(stream, from, source, to, target, values.length));
        for (int i = 0; i < values.length; i++) {
            assertEquals(
                    Long.toHexString(get(expected, to, toIndex + i)),
                    Long.toHexString(get(actual, to, toIndex + i)),
                    from + " " + Long.toHexString(values[i]) + " as " + to);
        }
        assertArrayEquals(expected, actual);
    }

    /** The extremes, random bits, and the target's ties with their neighbours, which show a second rounding. */
    private long[] hardCases(DataType from, DataType to) {
        LongStream ties = LongStream.concat(LongStream.of(0, 1, infinity(to) - 1), random.longs(300, 0, infinity(to)))
                .map(low -> nearest(value(low, to) / 2 + value(low + 1, to) / 2, from))
                .flatMap(tie -> LongStream.of(Math.max(tie - 1, 0), tie, tie + 1));
        LongStream any = random.longs(300).map(bits -> bits >>> (64 - 8 * from.byteSize()));
        return LongStream.concat(LongStream.of(KernelsTest.extremes(from)), LongStream.concat(ties, any))
                .toArray();
    }

    private static long converted(long bits, DataType from, DataType to) {
        long sign = (bits & sign(from)) == 0 ? 0 : sign(to);
        long magnitude = bits & ~sign(from);
        if (isNan(from, bits)) {
            long fraction = magnitude << (64 - fractionBits(from)) >>> (64 - fractionBits(to));
            return sign | infinity(to) | 1L << (fractionBits(to) - 1) | fraction;
        }
        return sign | (magnitude == infinity(from) ? infinity(to) : nearest(value(magnitude, from), to));
    }

    /** Finds the two neighbours by bisection, so that it has nothing in common with the kernels' way. */
    private static long nearest(double exact, DataType type) {
        if (type == FLOAT64) {
            return Double.doubleToRawLongBits(exact);
        }
        double size = Math.abs(exact);
        long low = 0;
        for (long step = Long.highestOneBit(infinity(type)); step > 0; step /= 2) {
            low += low + step < infinity(type) && value(low + step, type) <= size ? step : 0;
        }
        double tie = (value(low, type) + value(low + 1, type)) / 2;
        return (exact < 0 ? sign(type) : 0) | (size > tie || (size == tie && low % 2 == 1) ? low + 1 : low);
    }

    /** The value of a positive float, where infinity counts as the next power of two. */
    private static double value(long bits, DataType type) {
        int shift = fractionBits(type);
        int exponent = (int) (bits >>> shift);
        long significand = (bits & ((1L << shift) - 1)) + (exponent > 0 ? 1L << shift : 0);
        return Math.scalb((double) significand, Math.max(exponent, 1) - (int) (infinity(type) >>> shift) / 2 - shift);
    }

    private static int fractionBits(DataType type) {
        return Long.numberOfTrailingZeros(infinity(type));
    }

    private static long sign(DataType type) {
        return 1L << (8 * type.byteSize() - 1);
    }

    private byte[] onDevice(byte[] before, Runnable launch) {
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment host = arena.allocateFrom(JAVA_BYTE, before);
            stream.copy(host.address(), false, base, true, BYTES);
            launch.run();
            stream.copy(base, true, host.address(), false, BYTES);
            stream.await();
            return host.toArray(JAVA_BYTE);
        }
    }
}
