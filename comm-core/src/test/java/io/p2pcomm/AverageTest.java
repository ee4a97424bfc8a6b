package io.p2pcomm;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;

import io.p2pcomm.testing.Link;
import java.lang.foreign.MemorySegment;
import java.util.Arrays;
import java.util.List;
import java.util.function.IntFunction;
import java.util.stream.IntStream;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.ValueSource;

/** An average that fits its type does not overflow on the way, and every rank counts once. */
class AverageTest {
    private static final List<DataType> TYPES =
            List.of(DataType.FLOAT16, DataType.BFLOAT16, DataType.FLOAT32, DataType.FLOAT64);

    @ParameterizedTest
    @EnumSource(names = "(ALL)?REDUCE_.*", mode = EnumSource.Mode.MATCH_ALL)
    void withEveryAlgorithm(Algorithm algorithm) {
        int[] sizes = algorithm == Algorithm.ALLREDUCE_HYPERCUBE ? new int[] {1, 8} : new int[] {2, 3, 7};
        for (int ranks : sizes) {
            Link.MEMORY.run(ranks, CommOptions.builder().algorithm(algorithm), comm -> check(comm, 4));
        }
    }

    @ParameterizedTest
    @ValueSource(ints = {2, 5, 6})
    void throughSharedMemoryWithAndWithoutTheCLibrary(int ranks) {
        CommOptions.Native loops = ranks == 5 ? CommOptions.Native.OFF : CommOptions.Native.AUTO;
        Link.SHM.run(ranks, CommOptions.builder().nativeKernels(loops), comm -> {
            check(comm, 1);
            check(comm, 20_000);
        });
    }

    private static void check(P2PComm comm, int count) {
        int size = comm.worldSize();
        for (DataType type : TYPES) {
            double largest = largest(type);
            check(comm, type, count, _ -> largest, largest);
            check(comm, type, count, _ -> -largest, -largest);
            check(comm, type, count, rank -> 2.0 * rank + 1, size);
        }
    }

    private static void check(P2PComm comm, DataType type, int count, IntFunction<Double> value, double mean) {
        int size = comm.worldSize();
        CommBuffer own = filled(type, count * size, value.apply(comm.rank()));
        CommBuffer result = filled(type, count * size, 0);
        comm.allreduce(own.slice(0, count), result.slice(0, count), ReduceOp.AVG);
        assertHolds(mean, result.slice(0, count));
        comm.reduceScatter(own, result.slice(0, count), ReduceOp.AVG);
        assertHolds(mean, result.slice(0, count));
        comm.reduce(own, result, ReduceOp.AVG, size / 2);
        if (comm.rank() == size / 2) {
            assertHolds(mean, result);
        }
    }

    private static double largest(DataType type) {
        return switch (type) {
            case FLOAT16 -> 65_504;
            case BFLOAT16 -> Float.intBitsToFloat(0x7f7f_0000);
            case FLOAT32 -> Float.MAX_VALUE;
            default -> Double.MAX_VALUE;
        };
    }

    private static CommBuffer filled(DataType type, int count, double value) {
        double[] values = new double[count];
        Arrays.fill(values, value);
        CommBuffer buffer = CommBuffer.of(MemorySegment.ofArray(new byte[count * type.byteSize()]), type);
        CommBuffer.of(values).convertTo(buffer);
        return buffer;
    }

    /** Sums of small whole numbers are exact. Those of the largest values may lose their last bit. */
    private static void assertHolds(double expected, CommBuffer buffer) {
        double[] values = new double[(int) buffer.count()];
        buffer.convertTo(CommBuffer.of(values));
        double[] all =
                IntStream.range(0, values.length).mapToDouble(_ -> expected).toArray();
        assertArrayEquals(all, values, Math.abs(expected) > 1000 ? Math.abs(expected) / 100 : 0, buffer.toString());
    }
}
