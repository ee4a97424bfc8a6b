package io.p2pcomm.internal.cli.inspect;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.p2pcomm.CommBuffer;
import io.p2pcomm.CommOptions;
import io.p2pcomm.LocalJob;
import io.p2pcomm.P2PComm;
import io.p2pcomm.ReduceOp;
import io.p2pcomm.internal.status.RankStatus;
import java.time.Duration;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.Collections;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.function.Predicate;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

/** Asks jobs that are stuck in each way, whose ranks are threads of this JVM. */
class VerdictTest {
    /** Polls until the verdict is the one expected, as ranks take a moment to get stuck; then lets them all go. */
    private static List<String> assertVerdict(String expected, int ranks, LocalJob.Body body)
            throws InterruptedException {
        List<P2PComm> comms = new CopyOnWriteArrayList<>();
        List<Thread> threads = new CopyOnWriteArrayList<>();
        Thread job = Thread.ofPlatform()
                .start(() -> assertThrows(
                        Exception.class,
                        () -> LocalJob.run(ranks, LocalJob.Network.IN_MEMORY, comm -> {
                            comms.add(comm);
                            threads.add(Thread.currentThread());
                            body.run(comm);
                        })));
        try {
            return awaitVerdict(expected, _ -> true);
        } finally {
            comms.forEach(P2PComm::abort);
            threads.forEach(Thread::interrupt);
            job.join();
        }
    }

    private static List<String> awaitVerdict(String expected, Predicate<LocalRank> visible)
            throws InterruptedException {
        Pattern pattern = Pattern.compile(Pattern.quote(expected).replace("TIME", "\\E[0-9.]+ s\\Q"));
        List<String> lines = List.of();
        for (long end = System.nanoTime() + 30_000_000_000L; System.nanoTime() < end; Thread.sleep(50)) {
            List<LocalRank> ranks = LocalRank.find(Stream.of(ProcessHandle.current()), (_, _) -> {});
            for (JobStatus job : JobSurvey.ask(ranks.stream().filter(visible).toList())) {
                lines = StatusTable.lines(job);
                if (pattern.matcher(lines.getLast()).matches()) {
                    return lines;
                }
            }
        }
        throw new AssertionError(String.join("\n", lines));
    }

    private static void loadData() throws InterruptedException {
        Thread.sleep(Duration.ofMinutes(1));
    }

    @Test
    void aRankThatIsBusyElsewhereIsShownWithItsStack() throws InterruptedException {
        List<String> lines = assertVerdict(
                "ranks 0, 1, 3 have waited TIME in allreduce #1 for rank 2, which is outside the library", 4, comm -> {
                    comm.barrier();
                    if (comm.rank() == 2) {
                        Thread.currentThread().setName("loader\n\u001b[2J");
                        loadData();
                    }
                    comm.allreduce(1L, ReduceOp.SUM);
                });
        assertTrue(lines.toString().contains("VerdictTest.loadData(VerdictTest.java:"), lines.toString());
        assertTrue(lines.toString().contains("\"loader??[2J\""), lines.toString());
    }

    @Test
    void aWaitIsFollowedThroughAnotherCollectiveAndAReceive() throws InterruptedException {
        assertVerdict(
                "rank 0 has waited TIME in barrier #0 among ranks 0, 1 for rank 1, which is in barrier #0 among ranks 1, 2, waiting"
                        + " for rank 2, which is in recv with tag 9, waiting for rank 3, which is outside the library",
                4,
                comm -> {
                    P2PComm first = comm.split(comm.rank() / 2, 0);
                    P2PComm second = comm.split((comm.rank() + 1) / 2, 0);
                    Thread.sleep(comm.rank() == 0 ? 0 : 1000);
                    switch (comm.rank()) {
                        case 0 -> first.barrier();
                        case 1 -> second.barrier();
                        case 2 -> comm.recvLong(3, 9);
                        default -> loadData();
                    }
                });
    }

    @Test
    void aCycleOfReceivesIsADeadlock() throws InterruptedException {
        assertVerdict(
                "deadlock: ranks 0-2 have waited TIME in a cycle: rank 0 in recv with tag 5 for rank 1; rank 1 in recv with tag 5 for"
                        + " rank 2; rank 2 in recv with tag 5 for rank 0",
                3,
                comm -> comm.recvLong((comm.rank() + 1) % 3, 5));
    }

    @Test
    void aReceiveThatWasOnlyPostedIsNoWait() throws InterruptedException {
        assertVerdict("no thread is waiting in the library, but async messages stand still on ranks 0, 1", 2, comm -> {
            comm.recvAsync(CommBuffer.of(new long[1]), 1 - comm.rank(), 0);
            loadData();
        });
    }

    @Test
    void aRankThatCannotBeSeenFromHereAnswersOverItsLink() throws InterruptedException {
        CommOptions tcp =
                CommOptions.builder().transport(CommOptions.Transport.TCP).build();
        LocalJob.run(2, LocalJob.Network.LOOPBACK, tcp, comm -> {
            if (comm.rank() == 1) {
                awaitVerdict(
                        "rank 0 has waited TIME in barrier #0 for rank 1, which is outside the library",
                        rank -> rank.owner().rank() == 0);
            }
            comm.barrier();
        });
    }

    private static RankView waiting(int rank, int peer, long idleMillis, boolean moving) {
        var call = new RankStatus.OpenCall(
                moving ? "recv with tag 0" : "send with tag 0",
                false,
                0,
                new BitSet(),
                9000,
                BitSet.valueOf(new long[] {1 << peer}),
                false,
                moving,
                "half way");
        return new RankView(
                rank, new RankStatus("n", 1, true, idleMillis, List.of(call), "main", List.of()), 1, false, true, "");
    }

    private static String verdict(RankView... ranks) {
        return Verdict.of(new JobStatus(1, List.of(ranks))).text();
    }

    @Test
    void neitherALongTransferNorListenersInAWorkingJobAreADeadlock() {
        assertTrue(
                verdict(waiting(0, 1, 9000, false), waiting(1, 0, 9000, false)).startsWith("deadlock"));
        assertTrue(
                verdict(waiting(0, 1, 9000, false), waiting(1, 0, 9000, true)).contains("where no rank is missing"));
        assertEquals("no rank is waiting for another", verdict(waiting(0, 1, 300, false), waiting(1, 0, 300, false)));
        assertTrue(verdict(waiting(0, 1, 9000, true), new RankView(1, null, 1, true, true, ""))
                .endsWith("rank 1, which is stopped"));
    }

    @Test
    void aRankThatHasOnlyJustBegunToWaitIsRunning() {
        var young = new RankStatus.OpenCall("barrier #7", true, 0, new BitSet(), 90, new BitSet(), false, false, "");
        assertEquals(RankView.State.RUNNING, insideWith(List.of(young)).state());
        assertEquals(RankView.State.INSIDE, insideWith(List.of()).state());
    }

    private static RankView insideWith(List<RankStatus.OpenCall> calls) {
        return new RankView(0, new RankStatus("n", 1, true, 220, calls, "main", List.of()), 1, false, true, "");
    }

    @Test
    void aRankThatDoesNotCallShrinkIsNamed() throws InterruptedException {
        assertVerdict("ranks 0, 1 have waited TIME in shrink for rank 2, which is outside the library", 3, comm -> {
            if (comm.rank() == 2) {
                loadData();
            }
            comm.shrink().close();
        });
    }

    @Test
    void aLargeJobInManyStatesFitsOnAScreen() {
        List<RankView> ranks = new ArrayList<>();
        for (int rank = 0; rank < 128; rank++) {
            BitSet next = new BitSet();
            next.set(Math.min(rank + 1, 127));
            var call = new RankStatus.OpenCall(
                    "recv with tag " + rank, false, 0, new BitSet(), 9000 - rank, next, false, false, "");
            List<String> stack = Collections.nCopies(40, "Train.step(Train.java:1)");
            var status = new RankStatus(
                    "n" + rank / 8, 1, rank < 127, 9000, rank < 127 ? List.of(call) : List.of(), "main", stack);
            ranks.add(new RankView(rank, status, 1, false, true, ""));
        }
        List<String> lines = StatusTable.lines(new JobStatus(1, ranks));
        assertEquals(24, lines.size());
        assertEquals("job 1: 128 ranks on 16 hosts", lines.getFirst());
        assertTrue(
                lines.getLast().endsWith("waiting through 124 more for rank 127, which is outside the library"),
                lines.getLast());
    }
}
