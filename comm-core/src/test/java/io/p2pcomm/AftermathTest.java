package io.p2pcomm;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;

import io.p2pcomm.testing.Contract;
import io.p2pcomm.testing.Link;
import java.time.Duration;
import java.util.Set;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.CyclicBarrier;
import java.util.concurrent.FutureTask;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/** What one rank's or one group's failure must not do to the others. */
class AftermathTest {
    @ParameterizedTest
    @EnumSource(names = {"ALLREDUCE_REDUCE_BROADCAST", "ALLREDUCE_HYPERCUBE"})
    void aRankWhoseOperatorThrowsPassesNothingOn(Algorithm algorithm) {
        CountDownLatch othersStarted = new CountDownLatch(3);
        Link.MEMORY.run(4, CommOptions.builder().algorithm(algorithm), comm -> {
            ReduceOp faulty = ReduceOp.of(Contract.COMPOSING.name(), (_, _, _, _) -> {
                throw new ArithmeticException();
            });
            CommBuffer data = CommBuffer.of(new int[] {10});
            if (comm.rank() == 0) {
                othersStarted.await();
                Thread.sleep(200);
                assertThrows(CommAbortedException.class, () -> comm.allreduce(data, data, faulty));
                return;
            }
            Request<Void> request = comm.allreduceAsync(data, data, Contract.COMPOSING);
            othersStarted.countDown();
            if (comm.rank() == 2) {
                assertEquals(
                        0,
                        assertThrows(PeerFailedException.class, request::await).rank());
            } else {
                request.toCompletableFuture().exceptionally(_ -> null).join();
            }
        });
    }

    @Test
    void anAbortedSubgroupGivesItsCreditBack() {
        CyclicBarrier aborted = new CyclicBarrier(2);
        Link.MEMORY.run(2, CommOptions.builder().operationTimeout(Duration.ofSeconds(20)), comm -> {
            CommBuffer eager = CommBuffer.of(new long[8000]);
            for (int round = 0; round < 24; round++) {
                try (P2PComm doomed = comm.split(0, 0)) {
                    comm.barrier();
                    if (comm.rank() == 0) {
                        for (int i = 0; i < 20; i++) {
                            doomed.sendAsync(CommBuffer.of(new long[1]), 1, 1);
                        }
                        doomed.broadcastAsync(eager, 0);
                        doomed.abort();
                    }
                    aborted.await();
                }
            }
            comm.barrier();
            if (comm.rank() == 0) {
                comm.send(eager, 1, 5);
                comm.barrier();
            } else {
                comm.barrier();
                assertEquals(8000, comm.recv(eager, 0, 5).count());
            }
        });
    }

    @Test
    void closeDoesNotThrowAMismatchAgainAfterAFenceOverASubset() {
        Link.MEMORY.run(3, comm -> {
            if (comm.rank() < 2) {
                comm.fence(new byte[1], Set.of(0, 1));
            }
            assertThrows(MismatchException.class, () -> {
                comm.barrier();
                comm.allreduce(1L, comm.rank() == 0 ? ReduceOp.SUM : ReduceOp.MAX);
                comm.barrier();
            });
            comm.close();
        });
    }

    @Test
    void aRankThatAbortsInTheMiddleOfAShrinkIsNotWaitedFor() {
        CountDownLatch proposed = new CountDownLatch(1);
        Link.MEMORY.run(2, comm -> {
            if (comm.rank() == 1) {
                FutureTask<P2PComm> shrink = new FutureTask<>(comm::shrink);
                Thread.ofPlatform().start(shrink);
                Thread.sleep(100);
                comm.abort();
                assertThrows(Exception.class, shrink::get);
                proposed.countDown();
                return;
            }
            proposed.await();
            try (P2PComm rest = comm.shrink()) {
                if (rest.worldSize() == 2) {
                    assertEquals(
                            1,
                            assertThrows(PeerFailedException.class, rest::barrier)
                                    .rank());
                } else {
                    assertEquals(1, rest.allreduce(1L, ReduceOp.SUM));
                }
            }
        });
    }
}
