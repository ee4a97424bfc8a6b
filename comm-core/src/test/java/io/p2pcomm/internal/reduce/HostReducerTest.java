package io.p2pcomm.internal.reduce;

import static java.nio.file.StandardOpenOption.CREATE;
import static java.nio.file.StandardOpenOption.READ;
import static java.nio.file.StandardOpenOption.WRITE;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;
import static org.junit.jupiter.api.Assertions.fail;

import io.p2pcomm.DataType;
import io.p2pcomm.ReduceOp;
import io.p2pcomm.internal.memory.Memory;
import io.p2pcomm.internal.memory.NativeLoops;
import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import java.lang.reflect.Method;
import java.nio.channels.FileChannel;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.Random;
import java.util.stream.LongStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

class HostReducerTest {
    /** Where a buffer's bytes lie. */
    private enum Kind {
        NATIVE,
        BYTES,
        FLOATS,
        LONGS;

        Memory allocate(Arena arena, int bytes) {
            return Memory.of(
                    switch (this) {
                        case NATIVE -> arena.allocate(bytes, 64);
                        case BYTES -> MemorySegment.ofArray(new byte[bytes]);
                        case FLOATS ->
                            MemorySegment.ofArray(new float[bytes / 4 + 2]).asSlice(4, bytes);
                        case LONGS ->
                            MemorySegment.ofArray(new long[bytes / 8 + 1]).asSlice(0, bytes);
                    });
        }
    }

    private static final int MARGIN = 16;
    private static final byte UNTOUCHED = 0x5a;

    private final HostReducer reducer = new HostReducer(NativeLoops.absent("the Java kernels are under test"));
    private final Random random = new Random(1);

    @ParameterizedTest
    @EnumSource
    void matchesTheReferenceOnEveryPairOfExtremesAndOnRandomBits(DataType type) {
        long[] extremes = Reference.extremes(type);
        long[] left = randomBits(type, 20_001);
        long[] right = randomBits(type, left.length);
        // Each pair comes four times, to reach every lane of the narrow types.
        for (int i = 0; i < 4 * extremes.length * extremes.length; i++) {
            left[i] = extremes[i / 4 / extremes.length];
            right[i] = extremes[i / 4 % extremes.length];
        }
        for (BuiltInOp op : operators(type)) {
            check(op, type, left, right, List.of(Kind.NATIVE, Kind.NATIVE, Kind.NATIVE), 0, 2);
        }
    }

    @ParameterizedTest
    @EnumSource
    void worksInAnyMemoryAtAnyAlignmentAndLengthInPlaceOrNot(DataType type) {
        List<BuiltInOp> operators = operators(type);
        for (int trial = 0; trial < 120; trial++) {
            int count = random.nextInt(trial % 10 == 0 ? 3 * Kernel.BLOCK_BYTES / type.byteSize() : 80);
            List<Kind> kinds =
                    random.ints(3, 0, 4).mapToObj(i -> Kind.values()[i]).toList();
            check(
                    operators.get(random.nextInt(operators.size())),
                    type,
                    randomBits(type, count),
                    randomBits(type, count),
                    kinds,
                    random.nextInt(9),
                    random.nextInt(3));
        }
    }

    @ParameterizedTest
    @EnumSource(names = {"FLOAT32", "FLOAT64"})
    void addsFloatsOnEachOfTheirOwnPaths(DataType type) {
        for (int count : new int[] {0, 1, 63, 64, 65, 67, 68, 131, 511, 512, 513, 517, 2051}) {
            for (int arrays = 0; arrays < 8; arrays++) {
                List<Kind> kinds = Stream.of(arrays & 1, arrays & 2, arrays & 4)
                        .map(bit -> bit == 0 ? Kind.NATIVE : Kind.FLOATS)
                        .toList();
                for (int offset : new int[] {0, 1, 4}) {
                    for (int into = 0; into < 3; into++) {
                        check(
                                BuiltInOp.SUM,
                                type,
                                randomBits(type, count),
                                randomBits(type, count),
                                kinds,
                                offset,
                                into);
                    }
                }
            }
        }
    }

    @ParameterizedTest
    @EnumSource(names = {"FLOAT32", "FLOAT64"})
    void addsAcrossTheEdgesOfItsWindows(DataType type, @TempDir Path folder) throws IOException {
        long gibibyte = 1L << 30;
        long[] values = LongStream.range(0, 500)
                .map(i -> Reference.encode(type, (double) i))
                .toArray();
        Memory input = filled(type, values);
        // Only the few pages that are touched take up space.
        try (Arena arena = Arena.ofConfined();
                FileChannel file = FileChannel.open(folder.resolve("sparse"), CREATE, READ, WRITE)) {
            Memory memory = Memory.of(file.map(FileChannel.MapMode.READ_WRITE, 0, 22 * gibibyte, arena));
            long firstEdge = gibibyte - memory.address() % gibibyte;
            for (int edge = 1; edge <= 20; edge++) { // More windows than are kept.
                long at = firstEdge + edge * gibibyte - 100 - edge;
                Memory.copy(input, 0, memory, at, input.bytes());
                reducer.reduce(
                        ReduceOp.SUM,
                        Halvings.NONE,
                        type,
                        memory,
                        at,
                        memory,
                        at,
                        memory,
                        firstEdge - 8,
                        input.bytes());
                for (int i = 0; i < values.length; i++) {
                    assertEquals(
                            2.0 * i,
                            Reference.decode(type, get(type, memory, firstEdge - 8 + (long) i * type.byteSize())));
                }
                memory.segment(firstEdge - 8, input.bytes()).fill((byte) 0);
            }
        }
    }

    @Test
    void roundsSixteenBitTiesToEven() {
        for (DataType type : List.of(DataType.FLOAT16, DataType.BFLOAT16)) {
            double big = type == DataType.FLOAT16 ? 2048 : 256; // From here on, only even numbers exist.
            Memory left = filled(type, Reference.encode(type, big), Reference.encode(type, big + 2));
            Memory ones = filled(type, Reference.encode(type, 1), Reference.encode(type, 1));
            reducer.reduce(ReduceOp.SUM, Halvings.NONE, type, left, 0, ones, 0, left, 0, 4);
            assertEquals(big, Reference.decode(type, get(type, left, 0)));
            assertEquals(big + 4, Reference.decode(type, get(type, left, 2)));
        }
    }

    @ParameterizedTest
    @EnumSource(names = {"FLOAT16", "BFLOAT16", "FLOAT32", "FLOAT64"})
    void dividesAsTheReferenceDoes(DataType type) {
        long[] values = LongStream.concat(
                        Arrays.stream(Reference.extremes(type)), Arrays.stream(randomBits(type, 9001)))
                .toArray();
        int size = type.byteSize();
        for (float divisor : new float[] {Halvings.divisor(3), Halvings.divisor(7), Halvings.divisor(1000)}) {
            Memory memory = filled(type, values);
            reducer.divide(type, memory, size, memory.bytes() - 2L * size, divisor);
            for (int i = 0; i < values.length; i++) {
                long expected =
                        i == 0 || i == values.length - 1 ? values[i] : Reference.divide(type, values[i], divisor);
                assertTrue(Reference.same(type, expected, get(type, memory, (long) i * size)));
            }
        }
    }

    @Test
    void givesACustomOperatorItsOperandsInOrderAndReadOnly() {
        ReduceOp digits = ReduceOp.of("digits", (type, left, right, result) -> {
            assertEquals(DataType.INT8, type);
            assertTrue(left.isReadOnly() && right.isReadOnly());
            for (long i = 0; i < result.byteSize(); i++) {
                result.set(ValueLayout.JAVA_BYTE, i, (byte)
                        (10 * left.get(ValueLayout.JAVA_BYTE, i) + right.get(ValueLayout.JAVA_BYTE, i)));
            }
        });
        byte[] bytes = {9, 1, 2, 3, 4, 9};
        Memory memory = Memory.of(bytes);
        reducer.reduce(digits, Halvings.NONE, DataType.INT8, memory, 1, memory, 3, memory, 3, 2);
        assertArrayEquals(new byte[] {9, 1, 2, 13, 24, 9}, bytes);
    }

    @Test
    void refusesWhatMakesNoSense() {
        Memory m = Memory.of(new byte[16]);
        assertThrows(
                IllegalArgumentException.class,
                () -> reducer.reduce(ReduceOp.BIT_OR, Halvings.NONE, DataType.FLOAT32, m, 0, m, 0, m, 0, 4));
        assertThrows(
                IllegalArgumentException.class,
                () -> reducer.reduce(ReduceOp.AVG, Halvings.NONE, DataType.INT32, m, 0, m, 0, m, 0, 4));
        assertThrows(
                IllegalArgumentException.class,
                () -> reducer.reduce(ReduceOp.SUM, Halvings.NONE, DataType.INT32, m, 0, m, 0, m, 0, 6));
        assertThrows(IllegalArgumentException.class, () -> reducer.divide(DataType.INT32, m, 0, 4, 2));
        try (Arena arena = Arena.ofConfined()) {
            Memory half = Memory.of(arena.allocate(16)).slice(0, 8);
            assertThrows(
                    IndexOutOfBoundsException.class,
                    () -> reducer.reduce(ReduceOp.SUM, Halvings.NONE, DataType.FLOAT32, half, 0, half, 0, half, 4, 8));
        }
    }

    @Test
    void builtInOperatorsAllocateNothing() throws ReflectiveOperationException {
        // By reflection, as the tests are compiled into a module that does not read the management modules.
        Object threads = Class.forName("java.lang.management.ManagementFactory")
                .getMethod("getThreadMXBean")
                .invoke(null);
        Method allocatedBytes =
                Class.forName("com.sun.management.ThreadMXBean").getMethod("getCurrentThreadAllocatedBytes");
        try (Arena arena = Arena.ofConfined()) {
            Memory memory = Kind.NATIVE.allocate(arena, 1024);
            DataType[] types = DataType.values();
            int calls = 1000;
            long allocated = 0;
            for (int round = 0; round < 3; round++) { // The first rounds link the call sites.
                long before = (long) allocatedBytes.invoke(threads);
                for (int i = 0; i < calls; i++) {
                    reducer.reduce(
                            ReduceOp.SUM,
                            Halvings.NONE,
                            types[i % types.length],
                            memory,
                            0,
                            memory,
                            512,
                            memory,
                            0,
                            i % 2 == 0 ? 8 : 512);
                }
                allocated = (long) allocatedBytes.invoke(threads) - before;
            }
            assertTrue(allocated < calls, allocated + " bytes allocated");
        }
    }

    /** Puts the result in buffer number {@code into}: 0 is the left operand's, 1 the right's, 2 one of its own. */
    private void check(BuiltInOp op, DataType type, long[] left, long[] right, List<Kind> kinds, int offset, int into) {
        int size = type.byteSize();
        int bytes = left.length * size;
        try (Arena arena = Arena.ofConfined()) {
            List<Memory> buffers = kinds.stream()
                    .map(kind -> kind.allocate(arena, bytes + 3 * MARGIN))
                    .toList();
            buffers.forEach(buffer -> buffer.segment(0, buffer.bytes()).fill(UNTOUCHED));
            long[] offsets = {offset, 2L * offset, 3L * offset};
            Memory.copy(filled(type, left), 0, buffers.get(0), offsets[0], bytes);
            Memory.copy(filled(type, right), 0, buffers.get(1), offsets[1], bytes);

            reducer.reduce(
                    op,
                    Reference.HALVINGS,
                    type,
                    buffers.get(0),
                    offsets[0],
                    buffers.get(1),
                    offsets[1],
                    buffers.get(into),
                    offsets[into],
                    bytes);

            for (int i = 0; i < left.length; i++) {
                long expected = Reference.combine(op, type, left[i], right[i]);
                long actual = get(type, buffers.get(into), offsets[into] + (long) i * size);
                if (!Reference.same(type, expected, actual)) {
                    fail(String.format(
                            "%s %s of %x and %x is %x, not %x; element %d of %d in %s",
                            type, op, left[i], right[i], expected, actual, i, left.length, kinds));
                }
            }
            for (int b = 0; b < 3; b++) {
                Memory buffer = buffers.get(b);
                if (b < 2 && b != into) {
                    assertEquals(
                            -1,
                            filled(type, b == 0 ? left : right)
                                    .segment(0, bytes)
                                    .mismatch(buffer.segment(offsets[b], bytes)));
                }
                assertEquals(UNTOUCHED, get(DataType.INT8, buffer, offsets[b] + bytes));
                assertTrue(offset == 0 || get(DataType.INT8, buffer, offsets[b] - 1) == UNTOUCHED);
            }
        }
    }

    private static List<BuiltInOp> operators(DataType type) {
        return Arrays.stream(BuiltInOp.values()).filter(op -> op.accepts(type)).toList();
    }

    private long[] randomBits(DataType type, int count) {
        return random.longs(count).map(bits -> bits & Reference.mask(type)).toArray();
    }

    private static Memory filled(DataType type, long... values) {
        MemorySegment segment = MemorySegment.ofArray(new byte[values.length * type.byteSize()]);
        for (int i = 0; i < values.length; i++) {
            switch (type.byteSize()) {
                case 1 -> segment.setAtIndex(ValueLayout.JAVA_BYTE, i, (byte) values[i]);
                case 2 -> segment.setAtIndex(ValueLayout.JAVA_SHORT_UNALIGNED, i, (short) values[i]);
                case 4 -> segment.setAtIndex(ValueLayout.JAVA_INT_UNALIGNED, i, (int) values[i]);
                default -> segment.setAtIndex(ValueLayout.JAVA_LONG_UNALIGNED, i, values[i]);
            }
        }
        return Memory.of(segment);
    }

    private static long get(DataType type, Memory memory, long offset) {
        MemorySegment element = memory.segment(offset, type.byteSize());
        return Reference.mask(type)
                & switch (type.byteSize()) {
                    case 1 -> element.get(ValueLayout.JAVA_BYTE, 0);
                    case 2 -> element.get(ValueLayout.JAVA_SHORT_UNALIGNED, 0);
                    case 4 -> element.get(ValueLayout.JAVA_INT_UNALIGNED, 0);
                    default -> element.get(ValueLayout.JAVA_LONG_UNALIGNED, 0);
                };
    }
}
