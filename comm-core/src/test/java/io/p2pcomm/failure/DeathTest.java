package io.p2pcomm.failure;

import static org.junit.jupiter.api.Assertions.assertEquals;

import ch.qos.logback.classic.Level;
import ch.qos.logback.classic.Logger;
import ch.qos.logback.classic.spi.ILoggingEvent;
import ch.qos.logback.core.AppenderBase;
import io.p2pcomm.CommBuffer;
import io.p2pcomm.PeerFailedException;
import io.p2pcomm.ReduceOp;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.EnumSource;
import org.slf4j.LoggerFactory;

/** A rank's process is killed. */
class DeathTest {
    private static final Duration ONE_SECOND = Duration.ofSeconds(1);

    @ParameterizedTest
    @EnumSource
    void everyPendingAndLaterCallNamesTheDeadRankWithinASecond(Link link) {
        try (Job job = Job.joined(link.setup(), 4, 2)) {
            job.run(Traffic::check);
            List<Call<Void>> pending = new ArrayList<>();
            pending.add(job.rank(0).start(seat -> seat.comm().barrier()));
            pending.add(job.rank(0).start(seat -> seat.comm().recvLong(1, 7)));
            pending.add(job.rank(1).start(seat -> seat.comm().send(CommBuffer.of(new byte[1 << 20]), 2, 7)));
            pending.add(job.rank(1).start(seat -> {
                throw (PeerFailedException) seat.comm()
                        .barrierAsync()
                        .toCompletableFuture()
                        .handle((_, thrown) -> thrown)
                        .join();
            }));
            job.run(seat -> Job.await(() -> seat.comm().diagnostics().matches("(?s).*barrier.*pending.*")), 0, 1);

            long death = job.process(2).kill();

            pending.forEach(call -> call.blames(2, "rank 2 died").endedWithin(ONE_SECOND, death));
            job.start(seat -> seat.comm().barrier(), 0, 1, 3).forEach(call -> call.blames(2, "rank 2 died"));
            job.rank(3).start(seat -> seat.comm().send(1L, 0, 0)).blames(2);
            job.run(seat -> assertEquals(4, seat.comm().worldSize()), 0, 1, 3);
            job.run(Seat::shutDown, 0, 1, 3);
        }
    }

    /** A reduction reads its operand where it lies, so the victim dies holding a slot or a loan. */
    @ParameterizedTest
    @CsvSource({"SHM, false", "SHM, true", "TCP, false"})
    void aReceiverDiesInTheMiddleOfAMessage(Link link, boolean allocated) {
        try (Job job = Job.joined(link.setup(), 3, 0)) {
            List<Call<Void>> calls = job.start(seat -> {
                ReduceOp sum = Operators.sum(seat.comm().rank() == 0 ? () -> Posix.raise(Posix.SIGKILL) : () -> {});
                new Traffic(seat.comm(), 1, allocated).reduce(1 << 20, sum, 0);
                seat.comm().barrier();
            });
            assertEquals(128 + Posix.SIGKILL, job.process(0).awaitExit());
            long death = System.nanoTime();

            calls.subList(1, 3).forEach(call -> call.blames(0).endedWithin(ONE_SECOND, death));
            job.run(Seat::shrink, 1, 2);
            job.run(Traffic::check, 1, 2);
        }
    }

    /** What a dead rank has lent stays whole, so that call ends with the right sums and the next one fails. */
    @ParameterizedTest
    @CsvSource({"SHM, false, reduce #0", "SHM, true, ''", "TCP, false, reduce #0"})
    void aSenderDiesWhileItsMessageIsBeingRead(Link link, boolean allocated, String failingCall) {
        try (Job job = Job.joined(link.setup(), 2, 1)) {
            ProcessRank victim = job.process(1);
            victim.start(seat -> new Traffic(seat.comm(), 1, allocated).reduce(1 << 21, Operators.sum(() -> {}), 0));

            job.rank(0)
                    .start(seat -> {
                        new Traffic(seat.comm(), 1, allocated).reduce(1 << 21, Operators.sum(victim::kill), 0);
                        seat.comm().barrier();
                    })
                    .blames(1, failingCall, "rank 1 died");
        }
    }

    @ParameterizedTest
    @EnumSource(names = {"SHM", "TCP"})
    void aRankDiesLateInInit(Link link) {
        ProcessRank logging = ProcessRank.special(List.of(), "-Dslf4j.provider=");
        try (Job job = new Job(List.of(new ThreadRank(), logging, new ThreadRank()))) {
            job.rank(1).run(_ -> dieOnceSharedMemoryIsMapped());
            List<Call<Void>> joins = List.of(
                    job.startJoining(0, link.setup()),
                    job.startJoining(1, link.setup()),
                    job.startJoining(2, link.setup()));
            assertEquals(128 + Posix.SIGKILL, job.process(1).awaitExit());
            long death = System.nanoTime();

            joins.get(0).blames(1).endedWithin(ONE_SECOND, death);
            joins.get(2).blames(1).endedWithin(ONE_SECOND, death);
        }
    }

    /** The witness is stopped meanwhile, so it wakes to two closed connections, and the follower's is the first. */
    @ParameterizedTest
    @EnumSource(names = {"SHM", "TCP"})
    void aRankThatFollowsTheDeadOneIsNotBlamed(Link link) {
        try (Job job = Job.joined(link.setup(), 3, 0, 1, 2)) {
            Call<Void> witness = job.rank(2).start(seat -> seat.comm().recvLong(0, 0));
            job.process(2).stop();
            job.rank(0).start(seat -> {
                try {
                    seat.comm().recvLong(1, 0);
                } finally {
                    Runtime.getRuntime().halt(1);
                }
            });
            job.process(1).kill();
            job.process(0).awaitExit();
            job.process(2).resume();

            witness.blames(1, "rank 1 died");
        }
    }

    @Test
    void aSubgroupFailsOnlyIfItHasTheDeadRankAndNamesItByItsOwnNumber() {
        try (Job job = Job.joined(Link.SHM.setup(), 5, 4)) {
            job.run(seat -> seat.use(seat.comm().split(seat.comm().rank() % 2, 0)));
            job.process(4).kill();

            job.start(seat -> seat.comm().barrier(), 0, 2)
                    .forEach(call -> call.blames(2, "rank 2 (rank 4 of the job) died"));
            job.start(seat -> seat.world().barrier(), 1, 3).forEach(call -> call.blames(4));
            job.run(Seat::shrink, 0, 2);
            job.run(Traffic::check, 0, 1, 2, 3);
            job.run(Seat::shutDown, 0, 1, 2, 3);
        }
    }

    /** A rank says that it has no GPU between two of the last exchanges of joining. */
    private static void dieOnceSharedMemoryIsMapped() {
        AppenderBase<ILoggingEvent> killer = new AppenderBase<>() {
            @Override
            protected void append(ILoggingEvent event) {
                Posix.raise(Posix.SIGKILL);
            }
        };
        killer.start();
        Logger logger = (Logger) LoggerFactory.getLogger("io.p2pcomm.internal.wiring.Gpus");
        logger.setLevel(Level.INFO);
        logger.setAdditive(false);
        logger.addAppender(killer);
    }
}
