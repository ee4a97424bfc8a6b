package io.p2pcomm.failure;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.p2pcomm.Algorithm;
import io.p2pcomm.CommAbortedException;
import io.p2pcomm.CommTimeoutException;
import io.p2pcomm.ReduceOp;
import java.time.Duration;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.parallel.Execution;
import org.junit.jupiter.api.parallel.ExecutionMode;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/** A wait is ended by its timeout, an abort, an interrupt or the caller's own operator. */
class WaitingTest {
    private static Setup hasty(Link link, int millis) {
        return link.setup().and(builder -> builder.operationTimeout(Duration.ofMillis(millis)));
    }

    /** On the ring, rank 0 waits for rank 4, which is not at fault. */
    @ParameterizedTest
    @EnumSource(names = {"SHM", "TCP"})
    @Execution(ExecutionMode.CONCURRENT)
    void aTimeoutNamesTheOperationAndTheRanksThatHaveNotArrived(Link link) {
        Setup hasty = hasty(link, 1200).forcing(Algorithm.ALLGATHER_RING);
        try (Job job = Job.of(5).join(rank -> rank == 0 ? hasty : link.setup().forcing(Algorithm.ALLGATHER_RING))) {
            job.run(seat -> seat.comm().barrier());

            List<Call<Void>> calls = job.start(seat -> seat.comm().allgather(1L), 4, 2, 0);

            String text = "allgather #1 timed out after 1.2 s: ranks 1, 3 have not arrived";
            calls.forEach(call -> call.fails(CommTimeoutException.class, text));
            job.rank(3).start(seat -> seat.comm().allgather(1L)).fails(CommTimeoutException.class, text);
            job.run(Seat::shrink);
            job.run(seat -> assertEquals(5, seat.comm().allreduce(1L, ReduceOp.SUM)));
        }
    }

    @Test
    void aReceiveThatTimesOutNamesItsPeerAndLeavesTheCommunicatorWorking() {
        try (Job job = Job.of(2).join(rank -> rank == 0 ? hasty(Link.SHM, 200) : Link.SHM.setup())) {
            job.rank(0)
                    .start(seat -> seat.comm().recvLong(1, 9))
                    .fails(CommTimeoutException.class, "recv #0 from rank 1 with tag 9", "rank 1 did not answer");

            job.rank(1).run(seat -> seat.comm().send(42L, 0, 9));
            job.rank(0).run(seat -> assertEquals(42, seat.comm().recvLong(1, 9)));
        }
    }

    @ParameterizedTest
    @EnumSource
    void abortEndsAnotherThreadsWaitAndTellsThePeers(Link link) {
        try (Job job = Job.joined(link.setup(), 3)) {
            List<Call<Void>> waiting = job.start(seat -> seat.comm().barrier(), 0, 1);
            job.run(WaitingTest::awaitBarrier, 0, 1);

            job.rank(1).run(seat -> {
                seat.comm().abort();
                seat.comm().abort();
            });

            waiting.get(1).fails(CommAbortedException.class, "barrier #0", "abort() was called");
            waiting.get(0).blames(1, "rank 1 aborted");
            job.rank(2).start(seat -> seat.comm().recvLong(0, 0)).blames(1, "rank 1 aborted");
            job.rank(1).start(seat -> seat.comm().barrier()).fails(CommAbortedException.class);
            job.run(Seat::shrink, 0, 2);
            job.run(Traffic::check, 0, 2);
            job.run(Seat::shutDown);
            job.run(seat -> seat.comm().abort());
        }
    }

    /** The timeouts are the default ones, so waiting for the peer would count as a hang. */
    @ParameterizedTest
    @EnumSource(names = {"SHM", "TCP"})
    @Execution(ExecutionMode.CONCURRENT)
    void abortAndTheCloseAfterItDoNotWaitForAFrozenPeer(Link link) {
        Setup patient = link.setup().and(builder -> builder.shutdownTimeout(Duration.ofMinutes(5)));
        try (Job job = Job.joined(patient, 2, 1)) {
            job.process(1).stop();
            Call<Void> waiting = job.rank(0).start(seat -> seat.comm().barrier());
            job.rank(0).run(WaitingTest::awaitBarrier);

            job.rank(0).run(seat -> seat.comm().abort());
            waiting.fails(CommAbortedException.class);
            job.rank(0).run(Seat::shutDown);

            job.process(1).resume();
            job.rank(1).start(seat -> seat.comm().recvLong(0, 0)).blames(0, "rank 0 aborted");
        }
    }

    @ParameterizedTest
    @EnumSource
    void anInterruptEndsAWaitAndStaysSet(Link link) {
        try (Job job = Job.joined(link.setup(), 2)) {
            interrupted(job, seat -> seat.comm().recvLong(1, 0), "pending");
            job.run(Traffic::check);

            interrupted(job, seat -> seat.comm().barrier(), "barrier");
            job.rank(1).start(seat -> seat.comm().recvLong(0, 0)).blames(0, "interrupted in barrier");
        }
    }

    /** Rank 0 passes on what it has reduced, and that must not be a sum that its operator never made. */
    @ParameterizedTest
    @EnumSource(names = {"SHM", "TCP"})
    void anOperatorThatThrowsGivesNoRankAWrongResult(Link link) {
        try (Job job = Job.joined(link.setup().forcing(Algorithm.ALLREDUCE_REDUCE_BROADCAST), 2)) {
            List<Call<Void>> calls = job.start(seat -> {
                ReduceOp sum = Operators.sum(() -> {
                    if (seat.comm().rank() == 0) {
                        throw new ArithmeticException("overflow");
                    }
                });
                assertEquals(2, seat.comm().allreduce(1L, sum));
            });

            assertTrue(calls.get(0).fails(CommAbortedException.class).getCause() instanceof ArithmeticException);
            calls.get(1).blames(0, "overflow");
        }
    }

    private static void interrupted(Job job, Rank.Step wait, String sign) {
        ThreadRank rank = (ThreadRank) job.rank(0);
        var comm = rank.ask(Seat::comm).get();
        Call<Void> call = rank.start(seat -> {
            try {
                wait.on(seat);
            } finally {
                assertTrue(Thread.currentThread().isInterrupted());
            }
        });
        Job.await(() -> comm.diagnostics().contains(sign));
        rank.interrupt();
        call.fails(CommAbortedException.class, "interrupted");
    }

    private static void awaitBarrier(Seat seat) {
        Job.await(() -> seat.comm().diagnostics().contains("barrier"));
    }
}
