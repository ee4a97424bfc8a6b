package io.p2pcomm;

import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.lang.foreign.MemorySegment;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.function.ObjIntConsumer;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

/**
 * Eight times the work takes about eight times the allocation. Each of these goes quadratic by copying a list at every
 * step, which shows in bytes with no clock.
 */
class GrowthTest {
    private static final int FEW = 500;

    private static void assertLinear(ObjIntConsumer<P2PComm> work) {
        long few = bytesFor(work, FEW);
        long many = bytesFor(work, 8 * FEW);
        assertTrue(many < 16 * few, few + " bytes, then " + many);
    }

    private static long bytesFor(ObjIntConsumer<P2PComm> work, int count) {
        long[] bytes = new long[1];
        LocalJob.run(1, LocalJob.Network.IN_MEMORY, comm -> {
            work.accept(comm, 1);
            Callable<Long> allocated = FootprintTest.ownCounter("getCurrentThreadAllocatedBytes");
            long before = allocated.call();
            work.accept(comm, count);
            bytes[0] = allocated.call() - before;
        });
        return bytes[0];
    }

    @Test
    void closingSplits() {
        assertLinear((comm, count) -> IntStream.range(0, count)
                .mapToObj(_ -> comm.split(0, 0))
                .toList()
                .forEach(P2PComm::close));
    }

    @Test
    void usingSlices() {
        assertLinear((comm, count) -> {
            try (CommBuffer whole = comm.allocate(DataType.INT64, 2L * count, Device.CPU)) {
                for (int i = count - 1; i >= 0; i--) {
                    comm.broadcast(whole.slice(2L * i, 1), 0);
                }
            }
        });
    }

    @Test
    void waitingReceivesThatAreMatchedOrCancelledNewestFirst() {
        assertLinear((comm, count) -> {
            List<Request<Received>> receives = IntStream.range(0, count)
                    .mapToObj(tag -> comm.recvAsync(CommBuffer.of(new long[1]), 0, tag))
                    .toList();
            for (int tag = count - 1; tag >= 0; tag--) {
                if (tag % 2 == 0) {
                    assertTrue(receives.get(tag).cancel());
                } else {
                    comm.send(1L, 0, tag);
                    receives.get(tag).await();
                }
            }
        });
    }

    @Test
    void slicesOfAConcatenation() {
        assertLinear((comm, count) -> {
            CommBuffer whole = CommBuffer.concat(arrays(count, false));
            for (int i = 0; i < count; i++) {
                comm.broadcast(whole.slice(i, 1), 0);
            }
        });
    }

    @Test
    void concatenationsOfReadOnlyArrays() {
        assertLinear((comm, count) -> comm.allreduce(
                CommBuffer.concat(arrays(count, true)), CommBuffer.concat(arrays(count, false)), ReduceOp.SUM));
    }

    private static List<CommBuffer> arrays(int count, boolean readOnly) {
        return IntStream.range(0, count)
                .mapToObj(_ -> MemorySegment.ofArray(new long[1]))
                .map(array -> CommBuffer.of(readOnly ? array.asReadOnly() : array, DataType.INT64))
                .toList();
    }

    @Test
    void closingTheBuffersOfWaitingReceives() {
        assertLinear((comm, count) -> {
            List<CommBuffer> buffers = IntStream.range(0, count)
                    .mapToObj(_ -> comm.allocate(DataType.INT64, 1, Device.CPU))
                    .toList();
            List<Request<Received>> receives =
                    buffers.stream().map(buffer -> comm.recvAsync(buffer, 0, 0)).toList();
            for (int i = 0; i < count; i++) {
                assertFalse(receives.get(i).isDone());
                buffers.get(i).close();
                assertTrue(receives.get(i).isDone());
            }
        });
    }
}
