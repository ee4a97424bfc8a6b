package io.p2pcomm.internal.reduce;

import static org.junit.jupiter.api.Assertions.fail;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import io.p2pcomm.DataType;
import io.p2pcomm.internal.memory.Buffer;
import io.p2pcomm.internal.memory.Memory;
import io.p2pcomm.internal.memory.NativeLoops;
import io.p2pcomm.internal.os.Linux;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import java.util.Arrays;
import java.util.Random;
import java.util.function.Function;
import java.util.function.IntPredicate;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/** Ranks may differ in whether they have the C library, and in its level, so all have to give Java's bits. */
class SameBitsTest {
    private static final int SLACK_BYTES = 128;

    /** Set under emulation. The long run still has every pair of extremes then. */
    private static final boolean QUICK = Boolean.getBoolean("p2pcomm.test.quick");

    private static final int LONG_COUNT = QUICK ? 2000 : 70_000;
    private static final int TRIALS = QUICK ? 6 : 60;

    private final HostReducer java = new HostReducer(NativeLoops.absent("it is the standard"));
    private final Random random = new Random(11);

    @AutoClose
    @SuppressWarnings("MustBeClosedChecker") // JUnit closes it.
    private final Arena arena = Arena.ofShared();

    @BeforeEach
    void needsTheLibrary() {
        assumeTrue(NativeLoops.best().isPresent(), NativeLoops.best().toString());
    }

    @ParameterizedTest
    @EnumSource
    void everyLevelReducesAsJavaDoes(DataType type) {
        long[] extremes = Reference.extremes(type);
        for (BuiltInOp op : BuiltInOp.values()) {
            for (int trial = 0; trial < TRIALS && op.accepts(type); trial++) {
                int count = trial == 0 ? LONG_COUNT : random.nextInt(300);
                long[] left = values(type, count);
                long[] right = values(type, count);
                for (int i = 0; trial == 0 && i < extremes.length * extremes.length; i++) {
                    left[i] = extremes[i / extremes.length];
                    right[i] = extremes[i % extremes.length];
                }
                int[] at = random.ints(3, 0, 64).toArray();
                int into = random.nextInt(3);
                int halvings = Halvings.of(random.nextInt(1, 600), random.nextInt(1, 9));
                compare(
                        type,
                        op + " into " + into,
                        i -> mayQuieten(op)
                                ? isNaN(type, left[i]) || isNaN(type, right[i])
                                : isNaN(type, left[i]) && isNaN(type, right[i]),
                        at[into],
                        count,
                        reducer -> {
                            Memory[] buffers = {
                                lay(type, left, at[0]), lay(type, right, at[1]), lay(type, new long[count], at[2])
                            };
                            long bytes = (long) count * type.byteSize();
                            reducer.reduce(
                                    op,
                                    halvings,
                                    type,
                                    buffers[0],
                                    at[0],
                                    buffers[1],
                                    at[1],
                                    buffers[into],
                                    at[into],
                                    bytes);
                            return buffers[into];
                        });
            }
        }
    }

    @ParameterizedTest
    @EnumSource(names = {"FLOAT16", "BFLOAT16", "FLOAT32", "FLOAT64"})
    void everyLevelDividesAsJavaDoes(DataType type) {
        for (int trial = 0; trial < TRIALS; trial++) {
            long[] values = values(type, trial == 0 ? LONG_COUNT : random.nextInt(300));
            int at = random.nextInt(64);
            float divisor = Halvings.divisor(1 + random.nextInt(trial % 2 == 0 ? 8 : 1024));
            compare(type, "division by " + divisor, _ -> false, at, values.length, reducer -> {
                Memory memory = lay(type, values, at);
                reducer.divide(type, memory, at, (long) values.length * type.byteSize(), divisor);
                return memory;
            });
        }
    }

    /** Also compares the bytes around the result, which nothing may touch. */
    private void compare(
            DataType type, String what, IntPredicate anyNaN, int at, int count, Function<HostReducer, Memory> work) {
        byte[] expected = bytesOf(work.apply(java));
        for (NativeLoops level : NativeLoops.levels()) {
            byte[] actual = bytesOf(work.apply(new HostReducer(level)));
            for (int b = 0; b < expected.length; b++) {
                int i = Math.floorDiv(b - at, type.byteSize());
                if (expected[b] != actual[b]
                        && !(i >= 0 && i < count && anyNaN.test(i) && isNaN(type, element(type, actual, at, i)))) {
                    fail("%s, %s %s: element %d of %d is %x, not %x"
                            .formatted(
                                    level,
                                    type,
                                    what,
                                    i,
                                    count,
                                    element(type, actual, at, i),
                                    element(type, expected, at, i)));
                }
            }
        }
    }

    /** Any bits, extremes, and values with a clear or nearly clear exponent, which are subnormal or add up to such. */
    private long[] values(DataType type, int count) {
        long[] extremes = Reference.extremes(type);
        long sign = 1L << (8 * type.byteSize() - 1);
        return random.longs(count)
                .map(bits -> switch (random.nextInt(4)) {
                    case 0 -> extremes[random.nextInt(extremes.length)];
                    case 1 -> bits & (sign | Reference.mask(type) >>> (5 + random.nextInt(8)));
                    default -> bits & Reference.mask(type);
                })
                .toArray();
    }

    /** On aarch64, optimised code takes minima and maxima by instructions that make a signalling NaN quiet. */
    private static boolean mayQuieten(BuiltInOp op) {
        return Linux.isAarch64() && (op == BuiltInOp.MIN || op == BuiltInOp.MAX);
    }

    private static boolean isNaN(DataType type, long bits) {
        return type.isFloatingPoint() && Double.isNaN(Reference.decode(type, bits));
    }

    /** In an array or off the heap, as Java has paths of its own for each. */
    private Memory lay(DataType type, long[] values, int at) {
        int size = type.byteSize();
        byte[] bytes = new byte[values.length * size + SLACK_BYTES];
        Arrays.fill(bytes, (byte) 0x5a);
        for (int b = 0; b < values.length * size; b++) {
            bytes[at + b] = (byte) (values[b / size] >>> (8 * (b % size)));
        }
        if (random.nextBoolean()) {
            return Memory.of(bytes);
        }
        MemorySegment offHeap = arena.allocateFrom(ValueLayout.JAVA_BYTE, bytes);
        // C gets a caller's new memory only by way of a kernel's blocks.
        return random.nextBoolean()
                ? Memory.of(offHeap)
                : Buffer.ofCaller(offHeap, DataType.INT8).memory();
    }

    private static byte[] bytesOf(Memory memory) {
        return memory.segment(0, memory.bytes()).toArray(ValueLayout.JAVA_BYTE);
    }

    private static long element(DataType type, byte[] bytes, int at, int index) {
        long bits = 0;
        for (int b = 0; b < type.byteSize(); b++) {
            bits |= (bytes[Math.clamp(at + (long) index * type.byteSize() + b, 0, bytes.length - 1)] & 0xffL)
                    << (8 * b);
        }
        return bits;
    }
}
