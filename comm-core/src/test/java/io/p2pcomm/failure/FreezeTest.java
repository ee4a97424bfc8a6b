package io.p2pcomm.failure;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.p2pcomm.CommException;
import io.p2pcomm.CommOptions;
import io.p2pcomm.CommTimeoutException;
import io.p2pcomm.ReduceOp;
import java.time.Duration;
import java.util.List;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.parallel.Execution;
import org.junit.jupiter.api.parallel.ExecutionMode;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** A rank's process is stopped, and may wake. */
@Tag("slow")
class FreezeTest {
    /**
     * The victim stops while it reads a slot, a loan, or a socket that is then left full. The others give it up, shrink,
     * and reuse their buffers and slots.
     */
    @ParameterizedTest
    @CsvSource({"SHM, false, 8000", "SHM, true, 8000", "TCP, true, 2000000"})
    @Execution(ExecutionMode.CONCURRENT)
    void aRankThatWakesInTheMiddleOfAMessageTakesNothingForData(Link link, boolean allocated, int count) {
        try (Job job = Job.joined(link.setup().impatient(), 3, 0)) {
            job.run(Traffic::check);
            Call<Void> victim = job.rank(0).start(seat -> {
                ReduceOp sum = Operators.sum(() -> Posix.raise(Posix.SIGSTOP));
                new Traffic(seat.comm(), 1, allocated).reduce(count, sum, 0);
            });
            // A message that comes before its receive is copied out of its slot, so the victim goes first.
            List<Call<Void>> others = job.start(
                    seat -> {
                        Thread.sleep(200);
                        new Traffic(seat.comm(), 1, allocated).reduce(count, Operators.sum(() -> {}), 0);
                        seat.comm().barrier();
                    },
                    1,
                    2);
            job.process(0).awaitStop();

            others.forEach(call -> call.blames(0, "rank 0 was given up", "silent for 2 s"));
            job.run(Seat::shrink, 1, 2);
            job.run(seat -> new Traffic(seat.comm(), 2, false).allgather(1 << 19), 1, 2);
            job.process(0).resume();

            if (victim.outcome().thrown() != null) {
                victim.blames(0);
            }
            job.rank(0).start(seat -> seat.comm().barrier()).blames(0);
            job.rank(0).start(Seat::shrink).fails(CommException.class, "have given up on this one");
            job.run(Traffic::check, 1, 2);
            job.run(Seat::shutDown);
        }
    }

    /** The sender gives up on the operation and not on the reader, so the link between them stays in use. */
    @Test
    @Execution(ExecutionMode.CONCURRENT)
    void aPullThatOutlastsTheSendersTimeoutIsNotTakenForData() {
        // With the C library, it might choose to push the message.
        Setup hasty = Link.SHM
                .setup()
                .and(builder -> builder.operationTimeout(Duration.ofSeconds(1)).nativeKernels(CommOptions.Native.OFF));
        try (Job job = Job.of(2, 0).join(rank -> rank == 1 ? hasty : Link.SHM.setup())) {
            job.run(seat -> new Traffic(seat.comm(), 0, true).reduce(1, Operators.sum(() -> {}), 0));
            Call<Void> reader = job.rank(0)
                    .start(seat -> new Traffic(seat.comm(), 1, true)
                            .reduce(20_000, Operators.sum(() -> Posix.raise(Posix.SIGSTOP)), 0));
            Call<Void> sender = job.rank(1)
                    .start(seat -> new Traffic(seat.comm(), 1, true).reduce(20_000, Operators.sum(() -> {}), 0));
            job.process(0).awaitStop();
            sender.fails(CommTimeoutException.class, "reduce #1");
            job.process(0).resume();

            reader.fails(CommTimeoutException.class, "reduce #1");
        }
    }

    @Test
    @Execution(ExecutionMode.CONCURRENT)
    void aRankThatWakesAfterTheOthersHaveFinishedDoesNotCarryOnAlone() {
        try (Job job = Job.joined(Link.NIO.setup().impatient(), 3, 2)) {
            job.run(Traffic::check);
            job.process(2).stop();
            long stop = System.nanoTime();

            for (Call<Void> call : job.start(seat -> seat.comm().barrier(), 0, 1)) {
                call.blames(2, "frozen or cut off");
                assertTrue(call.outcome().endedNanos() - stop > Setup.PEER_TIMEOUT.toNanos() / 2);
            }
            job.run(Seat::shrink, 0, 1);
            job.run(Seat::shutDown, 0, 1);
            job.process(2).resume();

            job.rank(2).start(Seat::shrink).fails(CommException.class, "have given up on this one");
        }
    }

    @Test
    @Execution(ExecutionMode.CONCURRENT)
    void aRankThatIsBusyOutsideTheLibraryIsAlive() throws InterruptedException {
        try (Job shm = Job.joined(Link.SHM.setup().impatient(), 2, 1);
                Job tcp = Job.joined(Link.TCP.setup().impatient(), 2)) {
            List<Job> jobs = List.of(shm, tcp);
            List<Call<Void>> waiting =
                    jobs.stream().map(job -> job.rank(0).start(Traffic::check)).toList();
            Thread.sleep(Setup.PEER_TIMEOUT.multipliedBy(3).dividedBy(2));
            waiting.forEach(call -> assertFalse(call.isDone()));

            jobs.forEach(job -> job.rank(1).run(Traffic::check));
            waiting.forEach(Call::get);
        }
    }

    /** As under a scheduler that suspends jobs. */
    @Test
    @Execution(ExecutionMode.CONCURRENT)
    void aJobThatIsStoppedAsAWholeGoesOnAndStillNamesARankThatDiesLater() throws InterruptedException {
        try (Job job = Job.of(2, 0, 1)
                .join(rank -> rank == 0 ? Link.TCP.setup() : Link.TCP.setup().impatient())) {
            job.run(Traffic::check);
            job.process(0).stop();
            job.process(1).stop();
            Thread.sleep(Setup.PEER_TIMEOUT.plusMillis(200));
            job.process(0).resume();
            job.process(1).resume();
            job.run(Traffic::check);
            // For 2 s a rank allows that it was given up, and that word of it was lost.
            Thread.sleep(2100);
            job.run(Traffic::check);
            Thread.sleep(200);

            job.process(1).kill();
            job.rank(0).start(seat -> seat.comm().barrier()).blames(1, "died");
            assertEquals(
                    1,
                    job.rank(0)
                            .ask(seat -> seat.use(seat.comm().shrink()).worldSize())
                            .get());
        }
    }
}
