package io.p2pcomm;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;

import java.util.List;
import org.junit.jupiter.api.Test;

/** What is particular to concatenations; the contract suites have them in every operation. */
class ConcatTest {
    @Test
    void partsMustBeAlikeOpenAndApart() {
        CommBuffer floats = CommBuffer.of(new float[8]);
        CommBuffer readOnly = CommBuffer.of(floats.segment().asReadOnly(), DataType.FLOAT32);
        CommBuffer closed = CommBuffer.of(new float[1]);
        closed.close();
        for (List<CommBuffer> parts : List.of(
                List.<CommBuffer>of(),
                List.of(floats, CommBuffer.of(new int[1])),
                List.of(floats, closed),
                List.of(floats.slice(4, 4), floats.slice(0, 5)),
                List.of(readOnly, floats.slice(7, 1)),
                List.of(floats.slice(7, 1), readOnly))) {
            assertThrows(IllegalArgumentException.class, () -> CommBuffer.concat(parts), parts.toString());
        }
        assertThrows(IllegalStateException.class, CommBuffer.concat(List.of(floats))::segment);
    }

    @Test
    void slicesAndConcatenationsOfConcatenationsKeepTheOrder() {
        CommBuffer numbers = CommBuffer.of(new int[] {0, 1, 2, 3, 4, 5});
        CommBuffer swapped = CommBuffer.concat(List.of(numbers.slice(3, 3), numbers.slice(0, 3)));
        int[] read = new int[4];
        CommBuffer.concat(List.of(swapped.slice(2, 3), swapped.slice(0, 1))).copyTo(CommBuffer.of(read));
        assertArrayEquals(new int[] {5, 0, 1, 3}, read);
    }

    @Test
    void theSamePartsAreInPlaceAndAnyOtherOverlapIsRefused() {
        LocalJob.run(2, LocalJob.Network.IN_MEMORY, comm -> {
            int[] first = {1, 2};
            CommBuffer a = CommBuffer.of(first);
            CommBuffer b = CommBuffer.of(new int[] {3, 4});
            CommBuffer both = CommBuffer.concat(List.of(a, b));
            assertThrows(
                    IllegalArgumentException.class,
                    () -> comm.allreduce(both, CommBuffer.concat(List.of(b, a)), ReduceOp.SUM));
            comm.allreduce(both, CommBuffer.concat(List.of(a, b)), ReduceOp.SUM);
            comm.allgather(comm.rank() == 0 ? a : b, both);
            assertArrayEquals(new int[] {2, 4}, first);
            CommBuffer frozen =
                    CommBuffer.concat(List.of(a, CommBuffer.of(b.segment().asReadOnly(), DataType.INT32)));
            assertThrows(IllegalArgumentException.class, () -> comm.allreduce(frozen, frozen, ReduceOp.SUM));
        });
    }

    @Test
    void closingAPartEndsTheCallThatUsesIt() {
        LocalJob.run(1, LocalJob.Network.IN_MEMORY, comm -> {
            CommBuffer part = comm.allocate(DataType.INT32, 4, Device.CPU);
            CommBuffer both = CommBuffer.concat(List.of(CommBuffer.of(new int[1]), part));
            Request<?> request = comm.recvAsync(both, 0, 0);
            part.close();
            assertThrows(CommAbortedException.class, request::await);
            assertThrows(IllegalArgumentException.class, () -> comm.send(both, 0, 0));
        });
    }
}
