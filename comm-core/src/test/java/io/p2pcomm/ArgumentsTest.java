package io.p2pcomm;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.p2pcomm.testing.Link;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.List;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.function.Executable;

class ArgumentsTest {
    /** Only rank 0 makes the wrong calls, so the last collective shows that none of them sent anything. */
    @Test
    void aWrongArgumentNamesItsCauseAndSendsNothing() {
        Link.SHM.run(2, comm -> {
            if (comm.rank() == 0) {
                refuseSizesAndRanks(comm);
                refuseUnusableBuffers(comm);
            }
            assertArrayEquals(new long[] {0, 1}, comm.allgather(comm.rank()));
        });
    }

    private static void refuseSizesAndRanks(P2PComm comm) {
        CommBuffer two = ints(2);
        CommBuffer four = ints(4);
        refused("has 5 elements, but needs 4", () -> comm.allgather(two, ints(5)));
        refused("INT32 and FLOAT32", () -> comm.allgather(two, CommBuffer.of(new float[4])));
        refused("has 4 elements, but needs 2", () -> comm.allreduceAsync(two, four, ReduceOp.SUM));
        refused("has 2 elements, but needs 4", () -> comm.reduceScatter(two, ints(2), ReduceOp.SUM));
        refused("add up to 3", () -> comm.allgatherv(two, four, new long[] {2, 1}));
        refused("count for rank 0 is 1", () -> comm.allgatherv(two, four, new long[] {1, 3}));
        refused("count for rank 1 is -1", () -> comm.allgatherv(two, four, new long[] {2, -1}));
        refused("1 receive counts for 2 ranks", () -> comm.allgatherv(two, four, new long[] {4}));
        refused("shared equally", () -> comm.alltoall(ints(3), ints(3)));
        refused("send itself 1", () -> comm.alltoallv(two, new long[] {1, 1}, four, new long[] {2, 2}));
        refused("root 2 is not a rank", () -> comm.broadcast(two, 2));
        refused("root -1 is not a rank", () -> comm.barrier(-1));
        refused("peer 2 is not a rank", () -> comm.send(two, 2, 0));
        refused("empty", () -> comm.recv(two, Set.of(), 0));
        refused("not among", () -> comm.fence(new byte[0], Set.of(1)));
        refused("receive buffer is null", () -> comm.gather(two, null, 0));
        refused("AVG is not an operator for INT32", () -> comm.allreduce(two, two, ReduceOp.AVG));
        refused("BIT_OR is not an operator for FLOAT64", () -> comm.allreduce(1.0, ReduceOp.BIT_OR));
        refused("prefix sums", () -> comm.prefixSum(1.0, ReduceOp.AVG, 0));
        refused("-1 elements", () -> comm.allocate(DataType.INT8, -1, Device.CPU));
        refused("cuda:0", () -> comm.allocate(DataType.INT8, 1, Device.cuda(0)));
    }

    private static void refuseUnusableBuffers(P2PComm comm) throws Exception {
        int[] array = new int[4];
        refused("overlap", () -> comm.allgather(CommBuffer.of(array).slice(1, 2), CommBuffer.of(array)));
        refused("overlap", () -> comm.allgather(CommBuffer.of(array).slice(2, 2), CommBuffer.of(array)));
        refused("overlap", () -> comm.alltoall(CommBuffer.of(array), CommBuffer.of(array)));
        CommBuffer readOnly = CommBuffer.of(MemorySegment.ofArray(array).asReadOnly(), DataType.INT32);
        refused("receive buffer is read-only", () -> comm.allgather(ints(2), readOnly));
        refused("read-only", () -> comm.recv(readOnly, 1, 0));
        refused("read-only", () -> ints(4).copyTo(readOnly));

        CommBuffer allocated = comm.allocate(DataType.INT32, 100_000, Device.CPU);
        CommBuffer slice = allocated.slice(0, 2);
        allocated.close();
        refused("send buffer is closed", () -> comm.allgather(slice, ints(4)));
        CommBuffer freed;
        try (Arena arena = Arena.ofConfined()) {
            freed = CommBuffer.of(arena.allocate(16), DataType.INT32);
            refused("Arena.ofShared()", () -> comm.allgatherAsync(ints(2), freed));
            CompletableFuture.runAsync(() -> refused("another thread", () -> comm.allgather(ints(2), freed)))
                    .get();
        }
        refused("receive buffer is closed", () -> comm.allgather(ints(2), freed));
    }

    @Test
    void readOnlyMemoryCanBeSentAndIsCheckedForOverlapToo() {
        Link.TCP.run(2, comm -> {
            int[] all = new int[2];
            MemorySegment mine =
                    MemorySegment.ofArray(new int[] {comm.rank() + 5}).asReadOnly();
            comm.allgather(CommBuffer.of(mine, DataType.INT32), CommBuffer.of(all));
            assertArrayEquals(new int[] {5, 6}, all);

            CommBuffer others = CommBuffer.of(MemorySegment.ofArray(all).asReadOnly(), DataType.INT32);
            refused("overlap", () -> comm.allgather(others.slice(1 - comm.rank(), 1), CommBuffer.of(all)));
        });
    }

    @Test
    void wrapsAByteBufferFromPositionToLimit() {
        ByteBuffer bytes = ByteBuffer.allocateDirect(16)
                .order(ByteOrder.nativeOrder())
                .position(4)
                .limit(12);
        CommBuffer.of(new int[] {7, 8}).copyTo(CommBuffer.of(bytes, DataType.INT32));
        assertEquals(List.of(4, 12, 7, 8), List.of(bytes.position(), bytes.limit(), bytes.getInt(4), bytes.getInt(8)));
        assertEquals(8, CommBuffer.of(ByteBuffer.allocate(8), DataType.UINT8).count());
        refused("nativeOrder", () -> CommBuffer.of(ByteBuffer.allocate(8), DataType.INT16));
        refused("whole number", () -> CommBuffer.of(MemorySegment.ofArray(new byte[6]), DataType.INT32));
        refused("does not fit", () -> ints(4).slice(3, 2));
        refused("type and count", () -> ints(4).copyTo(ints(3)));
    }

    @Test
    void useBeforeInitOrAfterShutdownIsRefusedAndTheFactsStillAnswer() {
        P2PComm unjoined = new P2PComm("127.0.0.1:2", List.of("127.0.0.1:1", "127.0.0.1:2"));
        assertEquals(List.of(1, 2), List.of(unjoined.rank(), unjoined.worldSize()));
        assertTrue(assertThrows(IllegalStateException.class, unjoined::barrier)
                .getMessage()
                .contains("init()"));
        unjoined.close();
        assertThrows(IllegalStateException.class, unjoined::init);

        Link.SHM.run(2, comm -> {
            assertThrows(IllegalStateException.class, comm::init);
            int rank = comm.rank();
            try (CommBuffer survivor = comm.allocate(DataType.INT8, 1 << 20, Device.CPU)) {
                comm.shutdown();
                survivor.segment().fill((byte) 1);
            }
            assertTrue(assertThrows(IllegalStateException.class, comm::barrier)
                    .getMessage()
                    .contains("shut down"));
            assertThrows(IllegalStateException.class, () -> comm.allocate(DataType.INT8, 1, Device.CPU));
            assertEquals(
                    List.of(rank, 2, rank, Device.CPU),
                    List.of(comm.rank(), comm.worldSize(), comm.localRank(), comm.device()));
        });
    }

    private static CommBuffer ints(int count) {
        return CommBuffer.of(new int[count]);
    }

    private static void refused(String cause, Executable call) {
        String message = assertThrows(IllegalArgumentException.class, call).getMessage();
        assertTrue(message.contains(cause), message);
    }
}
