package io.p2pcomm;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.time.Duration;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.function.Executable;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Where uneven collectives, grouped operators, probes and changed timeouts go wrong. */
class UnevenAndTimedTest {
    private static final LocalJob.Network NETWORK = LocalJob.Network.IN_MEMORY;
    private static final Duration BRIEF = Duration.ofMillis(100);

    private static final Codec<byte[]> BYTES = Codec.of(bytes -> bytes, bytes -> bytes);

    private static CommBuffer ints(long count) {
        return CommBuffer.of(new int[(int) count]);
    }

    private static ReduceOp first(int width) {
        return ReduceOp.of("first", width, (_, left, _, result) -> result.copyFrom(left));
    }

    @ParameterizedTest
    @ValueSource(
            strings = {"gatherv", "scatterv", "reduceScatterv", "width 2", "alltoallv without", "scatter of values"})
    void ranksThatDisagreeAreTold(String what) {
        MismatchException mismatch = assertThrows(
                MismatchException.class,
                () -> LocalJob.run(2, NETWORK, comm -> {
                    long[] counts = {2, 2 + comm.rank()};
                    CommBuffer share = ints(counts[comm.rank()]);
                    CommBuffer all = ints(4 + comm.rank());
                    switch (what) {
                        case "gatherv" -> comm.gatherv(share, all, counts, 0);
                        case "scatterv" -> comm.scatterv(all, counts, share, 0);
                        case "reduceScatterv" -> comm.reduceScatterv(all, share, counts, ReduceOp.SUM);
                        case "alltoallv without" ->
                            comm.alltoallv(comm.rank() == 0 ? ints(2) : CommBuffer.of(new float[2]), new long[] {1, 1});
                        case "scatter of values" ->
                            comm.values(BYTES).scatter(List.of(new byte[1], new byte[2]), comm.rank());
                        default -> comm.allreduce(ints(4), ints(4), first(1 + comm.rank()));
                    }
                    comm.barrier();
                }));
        assertTrue(mismatch.getMessage().contains(what), mismatch.getMessage());
    }

    @Test
    void wrongArgumentsAreRefusedBeforeAnythingIsSent() {
        LocalJob.run(2, NETWORK, comm -> {
            CommBuffer same = ints(2);
            for (Executable call : List.<Executable>of(
                    () -> first(0),
                    () -> comm.allreduce(ints(3), ints(3), first(2)),
                    () -> comm.reduceScatter(ints(2), ints(1), first(2)),
                    () -> comm.reduceScatterv(ints(2), ints(1), new long[] {1, 1}, first(2)),
                    () -> comm.gatherv(ints(1), null, new long[] {-1, -1}, 1 - comm.rank()),
                    () -> comm.scatterv(ints(3), new long[] {1, 1}, ints(1), comm.rank()),
                    () -> comm.alltoallv(ints(3), new long[] {1, 1}),
                    () -> comm.alltoallvAsync(ints(2), new long[] {2}),
                    () -> comm.values(BYTES).alltoall(List.of(new byte[1])),
                    () -> comm.values(BYTES).scatter(null, comm.rank()),
                    () -> comm.values(BYTES).scatter(List.of(), 2),
                    () -> comm.values(BYTES).gather(new byte[1], -1),
                    () -> comm.sendrecv(same, 0, same, 0, 0),
                    () -> comm.sendrecv(same, 0, ints(2), 2, 0),
                    () -> comm.setOperationTimeout(Duration.ofSeconds(-1)))) {
                assertThrows(IllegalArgumentException.class, call);
            }
            assertEquals(0, comm.stats().calls());
            assertEquals(List.of(0, 1, 2), List.of(comm.hostIndex(), comm.hostCount(), comm.localSize()));
        });
    }

    @Test
    void aTimeoutHoldsForLaterCallsOnly() {
        LocalJob.run(1, NETWORK, comm -> {
            Request<Received> patient = comm.recvAsync(ints(1), 0, 1);
            comm.setOperationTimeout(BRIEF);
            Request<Received> hasty = comm.recvAsync(ints(1), 0, 2);
            assertThrows(CommTimeoutException.class, () -> comm.probe(0, 3));
            try (P2PComm part = comm.split(0, 0)) {
                assertThrows(CommTimeoutException.class, () -> part.recvLong(0, 0));
            }
            assertFalse(patient.isDone());
            Thread.ofPlatform().start(() -> comm.send(ints(1), 0, 1));
            assertThrows(CommTimeoutException.class, () -> Request.awaitAll(List.of(hasty, patient)));
            assertTrue(patient.isDone());
        });
    }

    @Test
    void aTimeoutOfZeroIsNoDeadline() {
        LocalJob.run(2, NETWORK, comm -> {
            comm.setOperationTimeout(BRIEF);
            comm.setOperationTimeout(Duration.ZERO);
            try (P2PComm part = comm.split(0, 0)) {
                if (comm.rank() == 0) {
                    Thread.sleep(BRIEF.multipliedBy(3));
                    comm.send(ints(1), 1, 0);
                    part.barrier();
                } else {
                    Request.awaitAll(List.of(comm.recvAsync(ints(1), 0, 0), part.barrierAsync()));
                }
            }
            Thread.sleep(BRIEF.multipliedBy(2L * comm.rank()));
            try (P2PComm survivors = comm.shrink()) {
                assertEquals(2, survivors.worldSize());
            }
        });
    }

    @Test
    void aProbeEndsWhenItsPeerHasLeftAndSeesWhatCameBefore() {
        LocalJob.run(2, LocalJob.Network.LOOPBACK, comm -> {
            if (comm.rank() == 1) {
                comm.send(ints(3), 0, 1);
                return;
            }
            assertEquals(
                    1,
                    assertThrows(PeerFailedException.class, () -> comm.probe(1, 2))
                            .rank());
            assertEquals(3, comm.probe(1, 1).count());
        });
    }
}
