package io.p2pcomm;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;

import io.p2pcomm.testing.Link;
import java.lang.foreign.ValueLayout;
import java.util.Arrays;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/** Reductions that take more passes than run at once, so that each lane is used again. */
class PassesTest {
    private static final int SEGMENT = (1 << 20) / Integer.BYTES;

    /** Not commutative, and keeps a digit of each operand. */
    private static final ReduceOp APPEND = ReduceOp.of("append", (_, left, right, result) -> {
        for (long i = 0; i < result.byteSize() / Integer.BYTES; i++) {
            int first = left.getAtIndex(ValueLayout.JAVA_INT_UNALIGNED, i);
            int second = right.getAtIndex(ValueLayout.JAVA_INT_UNALIGNED, i);
            result.setAtIndex(ValueLayout.JAVA_INT_UNALIGNED, i, append(first, second));
        }
    });

    private static int append(int first, int second) {
        return first << (Integer.SIZE - Integer.numberOfLeadingZeros(second)) | second;
    }

    private static int[] input(int rank, int count) {
        return IntStream.range(0, count).map(i -> 128 + (i + 31 * rank) % 127).toArray();
    }

    private static int[] combined(int ranks, int count) {
        int[] all = input(0, count);
        for (int rank = 1; rank < ranks; rank++) {
            int[] next = input(rank, count);
            Arrays.setAll(all, i -> append(all[i], next[i]));
        }
        return all;
    }

    @ParameterizedTest
    @EnumSource(names = {"SHM", "TCP"})
    void everyElementMeetsItsOwnOperandsInOrder(Link link) {
        int count = (link == Link.TCP ? 10 : 4) * SEGMENT + 7;
        int[] expected = combined(3, count);
        link.run(3, comm -> {
            int[] result = new int[count];
            comm.reduce(CommBuffer.of(input(comm.rank(), count)), CommBuffer.of(result), APPEND, 1);
            assertArrayEquals(comm.rank() == 1 ? expected : new int[count], result);

            int[] inPlace = input(comm.rank(), count);
            comm.prefixSum(CommBuffer.of(inPlace), CommBuffer.of(inPlace), APPEND);
            assertArrayEquals(combined(comm.rank() + 1, count), inPlace);

            comm.allreduce(CommBuffer.of(input(comm.rank(), count)), CommBuffer.of(result), APPEND);
            assertArrayEquals(expected, result);
        });
    }

    @Test
    void ranksThatDisagreeOnTheNumberOfPassesAreTold() {
        assertThrows(
                MismatchException.class,
                () -> Link.TCP.run(2, comm -> {
                    CommBuffer values = CommBuffer.of(new int[(3 + comm.rank()) * SEGMENT]);
                    comm.reduce(values, values, ReduceOp.SUM, 0);
                    comm.barrier();
                }));
    }
}
