package io.p2pcomm;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertSame;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.p2pcomm.testing.Link;
import java.io.IOException;
import java.time.Duration;
import java.util.List;
import java.util.Set;
import java.util.concurrent.CountDownLatch;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/** Subgroups, fences, and jobs of threads. */
class GroupsTest {
    @ParameterizedTest
    @EnumSource
    void splitOrdersByKeyAndKeepsTrafficApart(Link link) {
        link.run(5, comm -> {
            try (P2PComm half = comm.split(comm.rank() % 2, -comm.rank())) {
                long[] expected = comm.rank() % 2 == 0 ? new long[] {4, 2, 0} : new long[] {3, 1};
                assertEquals(comm.rank(), expected[half.rank()]);
                Request<Void> inParent = comm.rank() < 3 ? comm.barrierAsync() : null;
                assertArrayEquals(expected, half.allgather(comm.rank()));
                (inParent == null ? comm.barrierAsync() : inParent).await();
                if (comm.rank() == 3) {
                    comm.send(10L, 1, 0);
                    half.send(20L, 1, 0);
                } else if (comm.rank() == 1) {
                    assertEquals(20, half.recvLong(0, 0));
                    assertEquals(10, comm.recvLong(3, 0));
                }
            }
            assertEquals(5, comm.allreduce(1L, ReduceOp.SUM));
        });
    }

    @Test
    void aSubgroupEndsWithItsParent() {
        Link.MEMORY.run(2, comm -> {
            P2PComm inner = comm.split(0, 0).split(comm.rank(), 0);
            comm.shutdown();
            assertThrows(IllegalStateException.class, inner::barrier);
            assertEquals(1, inner.worldSize());
        });
    }

    @ParameterizedTest
    @EnumSource
    void fencesOverSubsetsOverlapEachOtherAndTheGroup(Link link) {
        link.run(4, comm -> {
            List<Integer> subset = comm.rank() == 2 ? List.of(2) : List.of(0, 1, 3);
            List<Request<List<byte[]>>> fences = IntStream.range(0, 5)
                    .mapToObj(round -> comm.fenceAsync(blob(round, comm.rank()), Set.copyOf(subset)))
                    .toList();
            assertEquals(4, comm.fence(new byte[0]).size());
            for (int round = 0; round < fences.size(); round++) {
                List<byte[]> blobs = fences.get(round).await();
                assertEquals(subset.size(), blobs.size());
                for (int i = 0; i < subset.size(); i++) {
                    assertArrayEquals(blob(round, subset.get(i)), blobs.get(i));
                }
            }
        });
    }

    @Test
    void aStaleFenceTimesOutAndLeavesTheGroupWorking() {
        CountDownLatch timedOut = new CountDownLatch(1);
        LocalJob.run(
                3,
                LocalJob.Network.IN_MEMORY,
                CommOptions.builder().operationTimeout(Duration.ofSeconds(1)).build(),
                comm -> {
                    if (comm.rank() == 0) {
                        try {
                            String message = assertThrows(
                                            CommTimeoutException.class, () -> comm.fence(new byte[1], Set.of(0, 2)))
                                    .getMessage();
                            assertTrue(
                                    message.contains("fence #0") && message.contains("rank 2 has not arrived"),
                                    message);
                        } finally {
                            timedOut.countDown();
                        }
                    }
                    timedOut.await();
                    assertEquals(3, comm.fence(new byte[1]).size());
                });
    }

    @ParameterizedTest
    @EnumSource
    void aLocalJobRethrowsTheFirstFailureAndNotOneThatFollowedIt(LocalJob.Network network) {
        AssertionError first = new AssertionError("first");
        assertSame(
                first,
                assertThrows(
                        AssertionError.class,
                        () -> LocalJob.run(3, network, comm -> {
                            if (comm.rank() == 2) {
                                throw first;
                            }
                            comm.barrier();
                        })));
        IOException checked = new IOException("checked");
        assertSame(
                checked,
                assertThrows(
                                CommException.class,
                                () -> LocalJob.run(1, network, _ -> {
                                    throw checked;
                                }))
                        .getCause());
    }

    private static byte[] blob(int round, int rank) {
        return (round + "/" + rank).repeat(round * rank).getBytes(UTF_8);
    }
}
