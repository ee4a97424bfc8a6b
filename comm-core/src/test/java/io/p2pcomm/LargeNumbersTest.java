package io.p2pcomm;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.p2pcomm.testing.Link;
import java.time.Duration;
import java.util.List;
import java.util.Set;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Far more calls and communicators than usual work up to a limit, and are refused at once past it. */
class LargeNumbersTest {
    @Test
    void waitingSendsAreReceivedInReverse() {
        int count = 50_000;
        Link.MEMORY.run(2, comm -> {
            if (comm.rank() == 0) {
                Request.awaitAll(IntStream.range(0, count)
                        .mapToObj(tag -> comm.sendAsync(CommBuffer.of(new long[] {tag}), 1, tag))
                        .toList());
            }
            for (int tag = count - 1; comm.rank() == 1 && tag >= 0; tag--) {
                assertEquals(tag, comm.recvLong(0, tag));
            }
        });
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void aProbeAndAReceiveFromAnyRankReachASendThatIsHeldBack(boolean probing) {
        int count = 40_000;
        Link.MEMORY.run(2, comm -> {
            CommBuffer one = CommBuffer.of(new long[1]);
            if (comm.rank() == 0) {
                Request.awaitAll(IntStream.rangeClosed(1, count)
                        .mapToObj(sent -> comm.sendAsync(one, 1, sent == count ? 1 : 0))
                        .toList());
                return;
            }
            if (probing) {
                assertEquals(1, comm.probe(0, 1).count());
            }
            assertEquals(0, comm.recv(one, Set.of(0, 1), 1).source());
            for (int left = count - 1; left > 0; left--) {
                assertEquals(0, comm.recvLong(0, 0));
            }
        });
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void deeplyNestedSplitsEndWithTheJob(boolean aborted) {
        Link.MEMORY.run(1, comm -> {
            P2PComm innermost = comm;
            for (int depth = 0; depth < 3000; depth++) {
                innermost = innermost.split(0, 0);
            }
            Runnable end = aborted ? comm::abort : comm::close;
            Thread.ofPlatform().stackSize(256 << 10).start(end).join();
            Class<? extends Exception> expected = aborted ? CommAbortedException.class : IllegalStateException.class;
            assertThrows(expected, innermost::barrier);
        });
    }

    @ParameterizedTest
    @EnumSource(names = {"SHM", "TCP"})
    void callsOnManySplitsEndInAnyOrder(Link link) {
        link.run(2, comm -> {
            List<P2PComm> splits =
                    IntStream.range(0, 200).mapToObj(_ -> comm.split(0, 0)).toList();
            if (comm.rank() == 1) {
                comm.barrier();
                splits.reversed().forEach(split -> {
                    split.barrier();
                    split.send(1L, 0, 0);
                });
                return;
            }
            var receives = splits.stream()
                    .map(split -> split.recvAsync(CommBuffer.of(new long[1]), 1, 0))
                    .toList();
            var barriers = splits.stream().map(P2PComm::barrierAsync).toList();
            comm.barrier();
            // No thread waits in the library for this one.
            receives.get(100).toCompletableFuture().join();
            Request.awaitAll(barriers);
            Request.awaitAll(receives);
        });
    }

    @Test
    void ranksInMemoryNeedNoDescriptors() {
        // With sockets, these would need 22,350.
        LocalJob.run(150, LocalJob.Network.IN_MEMORY, comm -> assertEquals(150, comm.worldSize()));
    }

    @Test
    @Tag("slow")
    void aSplitPastOneRanksLimitIsRefusedOnAll() {
        Link.MEMORY.run(2, comm -> {
            P2PComm own = comm.split(comm.rank(), 0);
            for (int open = 2; comm.rank() == 1 && open < 65_536; open++) {
                var _ = own.split(0, 0);
            }
            String message =
                    assertThrows(CommException.class, () -> comm.split(0, 0)).getMessage();
            assertTrue(message.contains("rank 1 is at the limit of 65536"), message);
            if (comm.rank() == 1) {
                assertThrows(CommException.class, () -> comm.fence(new byte[0], Set.of(1)));
            }
            own.close();
            comm.split(0, 0).barrier();
        });
    }

    @Test
    @Tag("slow")
    @Timeout(60)
    void aSendPastTheLimitIsRefusedAndTheOthersArrive() {
        Link.MEMORY.run(1, comm -> {
            CommBuffer one = CommBuffer.of(new long[1]);
            int[] sent = {0};
            CommException refused = assertThrows(CommException.class, () -> {
                for (; sent[0] < 2 << 20; sent[0]++) {
                    // Each would time out before the one ahead of it, so the oldest is no guide to what is overdue.
                    comm.setOperationTimeout(Duration.ofHours(1).minusMillis(sent[0]));
                    var _ = comm.sendAsync(one, 0, 0);
                }
            });
            assertTrue(refused.getMessage().contains("1048576 sends"), refused.getMessage());
            for (int left = sent[0]; left > 0; left--) {
                assertEquals(0, comm.recvLong(0, 0));
            }
        });
    }
}
