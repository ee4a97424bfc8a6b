package io.p2pcomm;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertDoesNotThrow;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.p2pcomm.internal.api.Internals;
import io.p2pcomm.testing.Link;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CountDownLatch;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.stream.IntStream;
import java.util.stream.LongStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** What is particular to collectives through shared slots. {@link ContractTest} has their results. */
class SlotsTest {
    /** Payload bytes that went as messages, which slots never add to. */
    private static long bytesByMessages(P2PComm comm) {
        return Internals.paths(comm).peers().stream()
                .mapToLong(Internals.PeerPath::bytesSent)
                .sum();
    }

    private static boolean usesSlots(P2PComm comm) {
        long before = bytesByMessages(comm);
        assertEquals(comm.worldSize(), comm.allreduce(1L, ReduceOp.SUM));
        return bytesByMessages(comm) == before;
    }

    private static P2PComm wellUsedSplit(P2PComm comm) {
        P2PComm split = comm.split(0, 0);
        for (int call = 0; call < 8; call++) {
            assertFalse(usesSlots(split));
        }
        return split;
    }

    @ParameterizedTest
    @ValueSource(ints = {2, 3, 4, 5, 7})
    void sumsHaveTheBitsThatMessagesGive(int ranks) {
        Map<Integer, List<float[]>> byMessages = new ConcurrentHashMap<>();
        Link.MEMORY.run(ranks, comm -> byMessages.put(comm.rank(), reductions(comm)));
        Link.SHM.run(ranks, comm -> {
            assertTrue(usesSlots(comm));
            List<float[]> results = reductions(comm);
            for (int i = 0; i < results.size(); i++) {
                assertArrayEquals(byMessages.get(comm.rank()).get(i), results.get(i), "reduction " + i);
            }
        });
    }

    private static List<float[]> reductions(P2PComm comm) {
        Random random = new Random(comm.rank());
        List<float[]> results = new ArrayList<>();
        for (int count : new int[] {2, 1024, 1025, 4096, 16_383, 16_384, 70_001}) {
            CommBuffer all = randomFloats(random, count * comm.worldSize());
            CommBuffer one = all.slice(0, count);
            CommBuffer initial = randomFloats(random, count);
            List<Consumer<CommBuffer>> calls = List.of(
                    into -> comm.allreduce(one, into, ReduceOp.SUM),
                    into -> comm.allreduce(one, into, ReduceOp.AVG),
                    into -> comm.reduceScatter(all, into, ReduceOp.SUM),
                    into -> comm.reduce(one, into, ReduceOp.SUM, 0),
                    into -> comm.reduce(one, into, ReduceOp.SUM, comm.worldSize() - 1),
                    into -> comm.prefixSum(one, into, ReduceOp.SUM),
                    into -> comm.prefixSum(one, into, ReduceOp.SUM, initial),
                    into -> comm.exclusivePrefixSum(one, into, ReduceOp.SUM, initial));
            for (Consumer<CommBuffer> call : calls) {
                results.add(new float[count]);
                call.accept(CommBuffer.of(results.getLast()));
            }
        }
        return results;
    }

    /** A blocking call of one step and an async one are written to the slots by different code. */
    @ParameterizedTest
    @ValueSource(ints = {2, 3, 6})
    void blockingAndAsyncCallsMeetAtEveryBorderOfTheLayout(int ranks) {
        Map<Integer, List<float[]>> byMessages = new ConcurrentHashMap<>();
        Link.MEMORY.run(ranks, comm -> byMessages.put(comm.rank(), callsAtBorders(comm, true)));
        Link.SHM.run(ranks, comm -> {
            assertTrue(usesSlots(comm));
            List<List<Long>> traffic = new ArrayList<>();
            for (int turn = 0; turn < 2; turn++) {
                CommStats before = comm.stats();
                List<float[]> results = callsAtBorders(comm, comm.rank() % 2 == turn);
                for (int i = 0; i < results.size(); i++) {
                    assertArrayEquals(byMessages.get(comm.rank()).get(i), results.get(i), "call " + i);
                }
                CommStats after = comm.stats();
                traffic.add(List.of(
                        after.bytesSent() - before.bytesSent(), after.bytesReceived() - before.bytesReceived()));
            }
            assertEquals(traffic.get(0), traffic.get(1));
        });
    }

    private record BothWays(int resultCount, Consumer<CommBuffer> blocking, Function<CommBuffer, Request<?>> async) {}

    private static List<float[]> callsAtBorders(P2PComm comm, boolean blocking) {
        Random random = new Random(comm.rank());
        List<float[]> results = new ArrayList<>();
        int size = comm.worldSize();
        int lanes = size - 1;
        int[] borders = {0, 1, 8 / lanes, 1024 / lanes, 1024, 4080, 4095, 13_104, 16_368};
        for (int count : IntStream.of(borders)
                .flatMap(border -> IntStream.of(border, border + 1))
                .toArray()) {
            int root = count % size;
            long[] counts = IntStream.range(0, size)
                    .mapToLong(member -> (long) count * ((member + root) % size) / lanes)
                    .toArray();
            int own = (int) counts[comm.rank()];
            int total = (int) LongStream.of(counts).sum();
            CommBuffer all = randomFloats(random, count * size);
            CommBuffer one = all.slice(0, count);
            CommBuffer allUneven = all.slice(0, total);
            CommBuffer ownUneven = all.slice(0, own);
            ReduceOp op = count % 2 == 0 ? ReduceOp.SUM : ReduceOp.AVG;
            for (BothWays call : List.of(
                    new BothWays(count * size, to -> comm.allgather(one, to), to -> comm.allgatherAsync(one, to)),
                    new BothWays(count * size, to -> comm.alltoall(all, to), to -> comm.alltoallAsync(all, to)),
                    new BothWays(count * size, to -> comm.gather(one, to, root), to -> comm.gatherAsync(one, to, root)),
                    new BothWays(count, to -> comm.scatter(all, to, root), to -> comm.scatterAsync(all, to, root)),
                    new BothWays(
                            count,
                            to -> comm.broadcast(comm.rank() == root ? one : to, root),
                            to -> comm.broadcastAsync(comm.rank() == root ? one : to, root)),
                    new BothWays(count, to -> comm.allreduce(one, to, op), to -> comm.allreduceAsync(one, to, op)),
                    new BothWays(
                            count, to -> comm.reduce(one, to, op, root), to -> comm.reduceAsync(one, to, op, root)),
                    new BothWays(
                            count, to -> comm.reduceScatter(all, to, op), to -> comm.reduceScatterAsync(all, to, op)),
                    new BothWays(
                            total,
                            to -> comm.allgatherv(ownUneven, to, counts),
                            to -> comm.allgathervAsync(ownUneven, to, counts)),
                    new BothWays(
                            total,
                            to -> comm.gatherv(ownUneven, to, counts, root),
                            to -> comm.gathervAsync(ownUneven, to, counts, root)),
                    new BothWays(
                            own,
                            to -> comm.scatterv(allUneven, counts, to, root),
                            to -> comm.scattervAsync(allUneven, counts, to, root)),
                    new BothWays(
                            own,
                            to -> comm.reduceScatterv(allUneven, to, counts, op),
                            to -> comm.reduceScattervAsync(allUneven, to, counts, op)))) {
                results.add(new float[call.resultCount]);
                if (blocking) {
                    // Those who start early leave the others nothing to wait for, so these end their calls at once.
                    comm.barrier();
                    call.blocking.accept(CommBuffer.of(results.getLast()));
                } else {
                    Request<?> barrier = comm.barrierAsync();
                    call.async.apply(CommBuffer.of(results.getLast())).await();
                    barrier.await();
                }
            }
        }
        return results;
    }

    private static CommBuffer randomFloats(Random random, int count) {
        float[] values = new float[count];
        for (int i = 0; i < count; i++) {
            values[i] = Math.scalb(random.nextFloat() - 0.5f, random.nextInt(12));
        }
        return CommBuffer.of(values);
    }

    @Test
    void communicatorsBeyondTheRingsGoByMessagesUntilOneIsClosed() {
        Link.SHM.run(2, comm -> {
            List<P2PComm> splits = new ArrayList<>();
            for (int rings = 1; rings <= 32; rings++) {
                splits.add(wellUsedSplit(comm));
                assertEquals(rings < 32, usesSlots(splits.getLast()));
            }
            splits.forEach(P2PComm::close);
            // A ring is freed at a tick after both ranks have closed its communicator.
            for (boolean freed = false; !freed; ) {
                try (P2PComm split = wellUsedSplit(comm)) {
                    freed = usesSlots(split);
                }
            }
        });
    }

    @Test
    void aRootThatRunsAheadWaitsForItsSlowestReader() {
        CountDownLatch ringIsFull = new CountDownLatch(1);
        Link.SHM.run(3, comm -> {
            comm.barrier();
            if (comm.rank() == 2) {
                ringIsFull.await();
            }
            for (long call = 0; call < 100; call++) {
                if (call == 16 && comm.rank() == 0) {
                    ringIsFull.countDown();
                }
                assertEquals(call, comm.broadcast(comm.rank() == 0 ? call : -1, 0));
            }
        });
    }

    @Test
    void twoRootsThatBothReturnAreFoundOutAtTheNextCall() {
        Link.SHM.run(2, comm -> {
            comm.barrier();
            MismatchException thrown = assertThrows(MismatchException.class, () -> {
                comm.broadcast(7L, comm.rank());
                comm.barrier();
            });
            assertTrue(
                    thrown.getMessage().contains("#1: rank 0 called broadcast(1 INT64, root 0)"), thrown.getMessage());
        });
    }

    @Test
    void aReaderNeverSucceedsWithALoanThatWasTakenBack() {
        CountDownLatch reading = new CountDownLatch(1);
        CountDownLatch reused = new CountDownLatch(1);
        int count = 3 << 20;
        Link.SHM.run(2, comm -> {
            ReduceOp stalling = ReduceOp.of("stalling", (_, _, _, _) -> {
                reading.countDown();
                assertDoesNotThrow(() -> reused.await());
            });
            try (CommBuffer lent = comm.allocate(DataType.INT32, count, Device.CPU)) {
                if (comm.rank() == 0) {
                    PeerFailedException thrown =
                            assertThrows(PeerFailedException.class, () -> comm.reduce(lent, lent, stalling, 0));
                    assertEquals(1, thrown.rank());
                } else {
                    Request<Void> request = comm.reduceAsync(lent, null, stalling, 0);
                    reading.await();
                    comm.abort();
                    assertThrows(CommAbortedException.class, request::await);
                    lent.segment().fill((byte) 1);
                    reused.countDown();
                }
            }
        });
    }

    /** Rank 2 answers no goodbye while it is in its operator, so rank 0's shutdown lasts for several ticks. */
    @Test
    void aRankThatShutsDownLeavesItsSlotsToASlowerPeer() {
        CountDownLatch stalled = new CountDownLatch(1);
        CountDownLatch read = new CountDownLatch(1);
        ReduceOp stalling = ReduceOp.of("stalling", (_, _, _, _) -> {
            stalled.countDown();
            assertDoesNotThrow(() -> read.await());
        });
        Link.SHM.run(3, comm -> {
            P2PComm part = comm.split(comm.rank() / 2, 0);
            for (int call = 0; call < 9; call++) {
                part.barrier();
            }
            comm.barrier();
            if (comm.rank() == 0) {
                stalled.await();
                part.broadcast(7L, 0);
                comm.shutdown();
            } else if (comm.rank() == 1) {
                try {
                    assertThrows(PeerFailedException.class, () -> comm.recvLong(0, 0));
                    Thread.sleep(300);
                    assertEquals(7, part.broadcast(-1L, 0));
                } finally {
                    read.countDown();
                }
            } else {
                part.prefixSum(1L, stalling, 0L);
            }
        });
    }

    @Test
    void aRankThatIsLateHidesNoMismatchAmongTheOthers() {
        CountDownLatch found = new CountDownLatch(2);
        Link.SHM.run(3, comm -> {
            comm.barrier();
            if (comm.rank() == 0) {
                found.await();
                assertThrows(MismatchException.class, comm::barrier);
                return;
            }
            assertThrows(MismatchException.class, () -> {
                comm.broadcast(7L, comm.rank());
                comm.recvLong(0, 0);
            });
            found.countDown();
        });
    }

    @Test
    void anErrorInAnOperatorAbortsOnlyItsCommunicator() {
        AssertionError error = new AssertionError("the operator's own");
        Link.SHM.run(2, comm -> {
            try (P2PComm split = wellUsedSplit(comm)) {
                ReduceOp failing = ReduceOp.of("failing", (_, _, _, _) -> {
                    throw error;
                });
                CommException thrown = assertThrows(CommException.class, () -> split.allreduce(1L, failing));
                assertTrue(thrown.getMessage().contains("the operator's own"), thrown.getMessage());
            }
            assertTrue(usesSlots(comm));
        });
    }
}
