package io.p2pcomm.failure;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.p2pcomm.CommAbortedException;
import io.p2pcomm.CommBuffer;
import io.p2pcomm.CommTimeoutException;
import io.p2pcomm.ReduceOp;
import java.io.IOException;
import java.time.Duration;
import java.util.Arrays;
import java.util.List;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/** What a shutdown promises, and what happens without one. */
@Tag("slow")
class EndingTest {
    private static final int SMALL_MESSAGES = 500;

    @ParameterizedTest
    @EnumSource
    void whatWasSentReachesAPeerThatAsksOnlyAfterTheSenderHasLeft(Link link) {
        try (Job job = Job.joined(link.setup(), 2)) {
            job.rank(0).run(seat -> {
                sendAhead(seat);
                seat.shutDown();
            });

            job.rank(1).run(EndingTest::catchUp);
            job.rank(1).start(seat -> seat.comm().recvLong(0, 0)).blames(0, "rank 0 has left", "in good order");
            job.rank(1).start(seat -> seat.comm().send(1L, 0, 0)).blames(0, "in good order");
            job.rank(1).start(seat -> seat.comm().barrier()).blames(0, "in good order");
            job.rank(1).run(Seat::shutDown);
        }
    }

    @ParameterizedTest
    @EnumSource
    void shutdownWaitsForASendInFlight(Link link) throws InterruptedException {
        long[] values = new long[1 << 20];
        Arrays.setAll(values, i -> i * 31L);
        try (Job job = Job.joined(link.setup(), 2)) {
            Call<Void> leaving = job.rank(0).start(seat -> {
                seat.comm().sendAsync(CommBuffer.of(values), 1, 0);
                seat.shutDown();
            });
            Thread.sleep(100);
            assertFalse(leaving.isDone());

            long[] received = new long[values.length];
            job.rank(1).run(seat -> seat.comm().recv(CommBuffer.of(received), 0, 0));
            leaving.get();
            assertTrue(Arrays.equals(values, received));
        }
    }

    /** Ranks finish a rooted collective at different times, and each leaves at once. */
    @ParameterizedTest
    @EnumSource
    void leavingRightAfterACollectiveFailsNoSlowerPeer(Link link) {
        for (int count : new int[] {1, 10_000, 300_000}) {
            try (Job job = Job.joined(link.setup(), 4)) {
                job.run(seat -> {
                    Traffic traffic =
                            new Traffic(seat.comm(), count, seat.comm().rank() % 2 == 0);
                    traffic.broadcast(count, 1);
                    traffic.reduce(count, ReduceOp.SUM, 2);
                    seat.shutDown();
                });
            }
        }
    }

    @ParameterizedTest
    @EnumSource(names = {"SHM", "TCP"})
    void thoseWhoAreWaitingForARankAreToldThatItLeft(Link link) {
        try (Job job = Job.joined(link.setup(), 3)) {
            Call<Void> receive = job.rank(0).start(seat -> seat.comm().recvLong(2, 0));
            Call<Void> own = job.rank(2).start(seat -> seat.comm().recvLong(1, 0));
            job.run(seat -> Job.await(() -> seat.comm().diagnostics().contains("pending")), 0, 2);
            job.rank(2).run(Seat::shutDown);

            receive.blames(2, "it shut down in good order");
            own.fails(CommAbortedException.class, "shut down before a message came");
            job.rank(0).run(seat -> seat.comm().send(5L, 1, 0));
            job.rank(1).run(seat -> assertEquals(5, seat.comm().recvLong(0, 0)));
            job.start(seat -> seat.comm().barrier(), 0, 1).forEach(call -> call.blames(2, "in good order"));
        }
    }

    @Test
    void shutdownGivesUpOnASendThatNobodyReceives() {
        try (Job job = Job.joined(hasty(Link.SHM), 2)) {
            job.rank(0)
                    .start(seat -> {
                        seat.comm().sendAsync(CommBuffer.of(new byte[1 << 20]), 1, 3);
                        seat.shutDown();
                    })
                    .fails(CommTimeoutException.class, "shutdown timed out after 0.3 s", "to rank 1 with tag 3");

            job.rank(1).start(seat -> seat.comm().barrier()).blames(0, "shutdown timed out");
        }
    }

    @Test
    void anInterruptEndsAShutdownAndSaysSo() {
        try (Job job = Job.joined(Link.SHM.setup(), 2)) {
            ThreadRank rank = (ThreadRank) job.rank(0);
            var comm = rank.ask(Seat::comm).get();
            var receive = comm.recvAsync(CommBuffer.of(new byte[1]), 1, 0);
            comm.sendAsync(CommBuffer.of(new byte[1 << 20]), 1, 3);
            Call<Void> leaving = rank.start(Seat::shutDown);
            Job.await(receive::isDone);
            rank.interrupt();

            leaving.fails(CommAbortedException.class, "interrupted", "to rank 1 with tag 3");
        }
    }

    @ParameterizedTest
    @EnumSource(names = {"SHM", "TCP"})
    void shutdownNamesAFrozenPeerAtItsDeadline(Link link) {
        try (Job job = Job.joined(hasty(link), 2, 1)) {
            job.process(1).stop();
            job.rank(0)
                    .start(seat -> {
                        seat.comm().send(42L, 1, 0);
                        seat.shutDown();
                    })
                    .fails(CommTimeoutException.class, "rank 1 did not confirm");
            job.process(1).resume();

            job.rank(1).run(seat -> assertEquals(42, seat.comm().recvLong(0, 0)));
        }
    }

    @ParameterizedTest
    @EnumSource(names = {"SHM", "TCP"})
    void aProgramThatForgetsToCloseExitsAndFailsNoSlowerPeer(Link link) throws IOException {
        try (Job job = Job.joined(link.setup(), 2, 0)) {
            List<Call<Void>> futures = job.start(
                    seat -> seat.comm().barrierAsync().toCompletableFuture().join());
            futures.forEach(Call::get);
            job.rank(0).run(EndingTest::sendAhead);
            job.process(0).closeInput();
            assertEquals(0, job.process(0).awaitExit());

            job.rank(1).run(EndingTest::catchUp);
            job.rank(1).start(seat -> seat.comm().barrier()).blames(0, "exited without shutting down");
        }
    }

    @Test
    void aProgramCanExitFromInsideItsOperator() {
        try (Job job = Job.joined(Link.SHM.setup(), 2, 0)) {
            List<Call<Void>> calls = job.start(seat -> {
                ReduceOp sum = Operators.sum(seat.comm().rank() == 0 ? () -> System.exit(3) : () -> {});
                seat.comm().reduce(1L, sum, 0);
                seat.comm().barrier();
            });

            assertEquals(3, job.process(0).awaitExit());
            calls.get(1).blames(0, "died");
        }
    }

    private static Setup hasty(Link link) {
        return link.setup().and(builder -> builder.shutdownTimeout(Duration.ofMillis(300)));
    }

    /** More messages than a ring holds, and a collective in which this rank only sends. */
    private static void sendAhead(Seat seat) {
        for (int i = 0; i < SMALL_MESSAGES; i++) {
            new Traffic(seat.comm(), i, false).send(100, 1);
        }
        new Traffic(seat.comm(), 0, false).broadcast(100, 0);
    }

    private static void catchUp(Seat seat) {
        new Traffic(seat.comm(), 0, false).broadcast(100, 0);
        for (int i = 0; i < SMALL_MESSAGES; i++) {
            new Traffic(seat.comm(), i, false).recv(100, 0);
        }
    }
}
