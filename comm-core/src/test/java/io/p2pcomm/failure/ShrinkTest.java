package io.p2pcomm.failure;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;

import io.p2pcomm.CommAbortedException;
import io.p2pcomm.CommException;
import io.p2pcomm.CommTimeoutException;
import java.time.Duration;
import java.util.Arrays;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/** The survivors carry on. */
class ShrinkTest {
    /** Rank 0 dies after it has joined in the shrink, and before rank 4 has; then the rest go one by one. */
    @ParameterizedTest
    @EnumSource(names = {"SHM", "TCP"})
    void survivorsAgreeThroughASecondDeathAndShrinkAgainAndAgain(Link link) throws InterruptedException {
        try (Job job = Job.joined(link.setup(), 6, 0, 2)) {
            job.process(2).kill();
            job.start(seat -> seat.comm().barrier(), 0, 1, 3, 4, 5).forEach(call -> call.blames(2));
            job.rank(0).start(Seat::shrink);
            List<Call<Void>> early = job.start(Seat::shrink, 1, 3, 5);
            Thread.sleep(200);
            early.forEach(call -> assertFalse(call.isDone()));
            job.process(0).kill();
            job.rank(4).start(seat -> seat.comm().barrier()).blames(2);
            job.run(Seat::shrink, 4);
            early.forEach(Call::get);

            // Rank 0's proposal may have been enough for a decision, in which case its death fails the new group.
            if (job.rank(1).ask(seat -> seat.comm().worldSize()).get() == 5) {
                job.start(seat -> seat.comm().barrier(), 1, 3, 4, 5).forEach(call -> call.blames(0));
                job.run(Seat::shrink, 1, 3, 4, 5);
            }
            assertMembers(job, 1, 3, 4, 5);

            job.rank(3).run(seat -> seat.comm().abort());
            job.start(seat -> seat.comm().barrier(), 1, 4, 5).forEach(call -> call.blames(1, "rank 3 of the job"));
            job.run(Seat::shrink, 1, 4, 5);
            assertMembers(job, 1, 4, 5);

            job.run(Seat::shutDown, 1, 5);
            job.run(Seat::shrink, 4);
            assertMembers(job, 4);
            job.run(Seat::shutDown, 3, 4);
        }
    }

    @Test
    void theNewCommunicatorOutlivesTheOld() {
        try (Job job = Job.joined(Link.SHM.setup(), 3)) {
            job.rank(1).run(Seat::shutDown);
            job.run(
                    seat -> {
                        seat.shrink();
                        seat.world().close();
                    },
                    0,
                    2);

            assertMembers(job, 0, 2);
            job.run(Seat::shutDown);
        }
    }

    @Test
    void theLastCloseKeepsTheNewCommunicatorsPromisesEvenIfItIsOfTheOld() {
        Setup hasty = Link.TCP.setup().and(builder -> builder.shutdownTimeout(Duration.ofMillis(300)));
        try (Job job = Job.joined(hasty, 2, 1)) {
            job.run(Seat::shrink);
            job.process(1).stop();
            job.rank(0).run(seat -> {
                seat.comm().send(1L, 1, 0);
                seat.comm().close();
            });

            job.rank(0).start(seat -> seat.world().close()).fails(CommTimeoutException.class, "rank 1 did not confirm");
            job.process(1).resume();
        }
    }

    @Test
    void halfOfTheRanksThatMayBeRunningGoOnOnlyWithTheLowest() {
        try (Job lowerFreezes = Job.joined(Link.SHM.setup().impatient(), 3, 1);
                Job higherFreezes = Job.joined(Link.SHM.setup().impatient(), 3, 2)) {
            lowerFreezes.rank(0).run(Seat::shutDown);
            higherFreezes.rank(0).run(Seat::shutDown);
            lowerFreezes.process(1).stop();
            higherFreezes.process(2).stop();

            lowerFreezes
                    .rank(2)
                    .start(Seat::shrink)
                    .fails(CommException.class, "no majority", "only rank 2", "rank 1 may be");
            higherFreezes.run(Seat::shrink, 1);
            assertMembers(higherFreezes, 1);
            for (ProcessRank sleeper : List.of(lowerFreezes.process(1), higherFreezes.process(2))) {
                sleeper.resume();
                sleeper.start(Seat::shrink).fails(CommException.class, "have given up on this one");
            }
        }
    }

    @Test
    void aShrinkThatARankNeverJoinsTimesOutAndNamesIt() {
        Setup hasty = Link.TCP.setup().and(builder -> builder.operationTimeout(Duration.ofMillis(300)));
        try (Job job = Job.joined(hasty, 2)) {
            job.rank(0).start(Seat::shrink).fails(CommTimeoutException.class, "rank 1 did not call it");
            job.rank(1).start(seat -> seat.comm().barrier()).fails(CommException.class, "rank 0 has called shrink()");
        }
    }

    @Test
    void anAbortEndsAShrinkAndTheOthersGoOnWithoutThatRank() {
        try (Job job = Job.joined(Link.SHM.setup(), 3)) {
            Call<Void> shrinking = job.rank(1).start(Seat::shrink);
            job.start(seat -> seat.comm().barrier(), 0, 2).forEach(call -> call.fails(CommException.class, "shrink"));
            job.rank(1).run(seat -> seat.comm().abort());
            shrinking.fails(CommAbortedException.class);
            job.rank(1).run(Seat::shutDown);

            job.run(Seat::shrink, 0, 2);
            assertMembers(job, 0, 2);
        }
    }

    private static void assertMembers(Job job, int... jobRanks) {
        long[] expected = Arrays.stream(jobRanks).asLongStream().toArray();
        job.run(
                seat -> assertArrayEquals(
                        expected, seat.comm().allgather((long) seat.world().rank())),
                jobRanks);
        job.run(Traffic::check, jobRanks);
    }
}
