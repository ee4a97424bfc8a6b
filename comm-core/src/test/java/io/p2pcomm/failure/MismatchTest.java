package io.p2pcomm.failure;

import static io.p2pcomm.ReduceOp.MAX;
import static io.p2pcomm.ReduceOp.SUM;

import io.p2pcomm.Algorithm;
import io.p2pcomm.CommBuffer;
import io.p2pcomm.MismatchException;
import io.p2pcomm.P2PComm;
import io.p2pcomm.ReduceOp;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Consumer;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.parallel.Execution;
import org.junit.jupiter.api.parallel.ExecutionMode;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/** Ranks call different things. */
class MismatchTest {
    private static final Duration FIVE_SECONDS = Duration.ofSeconds(5);

    private record Side(String shown, Consumer<P2PComm> call) {}

    private record Case(Side usual, Side odd) {}

    private static final List<Case> CASES = List.of(
            new Case(allreduce(4, SUM), allgather(4)),
            new Case(allreduce(4, SUM), new Side("barrier", P2PComm::barrier)),
            new Case(allgather(4), allgather(5)),
            new Case(allgather(4), allgather(0)),
            new Case(allreduce(0, SUM), allreduce(4, SUM)),
            new Case(allreduce(0, SUM), allgather(0)),
            new Case(allgather(100_000), allgather(100_001)),
            new Case(allreduce(1, SUM), allreduce(300_000, SUM)),
            new Case(
                    allreduce(4, SUM),
                    new Side(
                            "allreduce(4 FLOAT32, SUM)",
                            comm -> comm.allreduce(CommBuffer.of(new float[4]), CommBuffer.of(new float[4]), SUM))),
            new Case(allreduce(4, SUM), allreduce(4, MAX)),
            new Case(custom("first"), custom("second")),
            new Case(
                    custom("first"),
                    new Side("allreduce(4 INT32, operator \"a?b?[2J\")", custom("a\nb\u001b[2J").call)),
            new Case(broadcast(4, 0), broadcast(0, 0)),
            // Each takes itself for the root, so both only send.
            new Case(broadcast(4, 0), broadcast(4, 1)),
            new Case(broadcast(100_000, 0), broadcast(100_000, 1)),
            new Case(reduce(1), reduce(0)),
            // Each takes the other for the root, so both only wait.
            new Case(broadcast(4, 1), broadcast(4, 0)),
            new Case(reduce(0), reduce(1)));

    /** Each case has a subgroup to itself, and all run at once. Rank 1 is the odd one. */
    @ParameterizedTest
    @EnumSource
    @Execution(ExecutionMode.CONCURRENT)
    void everyRankLearnsWhatTheTwoCalled(Link link) {
        for (int size : new int[] {2, 3}) {
            try (Job job = Job.joined(link.setup(), size)) {
                List<Runnable> checks = new ArrayList<>();
                for (Case each : CASES) {
                    List<P2PComm> group = split(job, size);
                    long start = System.nanoTime();
                    for (P2PComm comm : group) {
                        Call<Void> call = job.rank(comm.rank()).start(_ -> {
                            comm.barrier();
                            (comm.rank() == 1 ? each.odd : each.usual).call.accept(comm);
                            // A rank that only sent learns of it here; a bystander may get through one barrier first.
                            comm.barrier();
                            if (size > 2) {
                                comm.barrier();
                            }
                        });
                        checks.add(() -> call.endedWithin(FIVE_SECONDS, start)
                                .fails(
                                        MismatchException.class,
                                        "collective #1",
                                        "called " + each.usual.shown,
                                        "rank 1 called " + each.odd.shown));
                    }
                }
                checks.forEach(Runnable::run);
                job.run(Traffic::check);
            }
        }
    }

    @ParameterizedTest
    @EnumSource(names = {"SHM", "TCP"})
    void forcedAlgorithmsAreComparedToo(Link link) {
        Setup ring = link.setup().forcing(Algorithm.ALLGATHER_RING);
        try (Job job = Job.of(3).join(rank -> rank == 1 ? ring : link.setup())) {
            job.start(seat -> {
                        seat.comm().allgather(1L);
                        seat.comm().barrier();
                    })
                    .forEach(call -> call.fails(
                            MismatchException.class, "#0", "rank 1 called allgather(1 INT64, forcing ALLGATHER_RING)"));
        }
    }

    @Test
    void countsThatOnlyAPairOfRanksCanCompareAreCompared() {
        try (Job job = Job.joined(Link.SHM.setup(), 2)) {
            job.start(seat -> {
                        // Rank 0 sends nothing, and rank 1 expects two elements from it.
                        if (seat.comm().rank() == 0) {
                            seat.comm().alltoallv(ints(0), new long[] {0, 0}, ints(2), new long[] {0, 2});
                        } else {
                            seat.comm().alltoallv(ints(2), new long[] {2, 0}, ints(2), new long[] {2, 0});
                        }
                        seat.comm().barrier();
                    })
                    .forEach(call -> call.fails(MismatchException.class, "#0", "alltoallv"));
        }
    }

    /** Rank 2 sends to rank 0 and is done, so rank 1, which waits for it, gets no message to compare. */
    @ParameterizedTest
    @EnumSource(names = {"SHM", "TCP"})
    void aRankThatCalledSomethingElseAndLeftIsStillAMismatch(Link link) {
        try (Job job = Job.joined(link.setup().forcing(Algorithm.GATHER_DIRECT), 3)) {
            job.rank(2).run(seat -> {
                seat.comm().gather(ints(1), null, 0);
                seat.comm().shutdown();
            });

            job.rank(1)
                    .start(seat -> seat.comm().gather(ints(1), ints(3), 1))
                    .fails(MismatchException.class, "#0", "rank 2 called gather(1 INT32, root 0", "root 1");
        }
    }

    @ParameterizedTest
    @EnumSource(names = {"SHM", "TCP"})
    void shutdownReportsAMismatchThatNoCallHasThrown(Link link) {
        try (Job job = Job.joined(link.setup(), 2)) {
            job.rank(0).run(seat -> {
                seat.comm().broadcast(ints(1), 0);
                seat.comm().shutdown();
            });

            job.rank(1)
                    .start(seat -> {
                        seat.comm().broadcast(ints(1), 1);
                        seat.comm().shutdown();
                    })
                    .fails(MismatchException.class, "root 0", "root 1");
        }
    }

    private static List<P2PComm> split(Job job, int size) {
        List<Call<P2PComm>> calls = new ArrayList<>();
        for (int rank = 0; rank < size; rank++) {
            calls.add(job.rank(rank).ask(seat -> seat.comm().split(0, 0)));
        }
        return calls.stream().map(Call::get).toList();
    }

    private static Side allreduce(int count, ReduceOp op) {
        return new Side(
                "allreduce(" + count + " INT32, " + op.name() + ")",
                comm -> comm.allreduce(ints(count), ints(count), op));
    }

    private static Side custom(String name) {
        return new Side(
                "allreduce(4 INT32, operator \"" + name + "\")",
                comm -> comm.allreduce(ints(4), ints(4), ReduceOp.of(name, (_, _, _, _) -> {})));
    }

    private static Side allgather(int count) {
        return new Side(
                "allgather(" + count + " INT32)", comm -> comm.allgather(ints(count), ints(count * comm.worldSize())));
    }

    private static Side broadcast(int count, int root) {
        return new Side("broadcast(" + count + " INT32, root " + root + ")", comm -> comm.broadcast(ints(count), root));
    }

    private static Side reduce(int root) {
        return new Side("reduce(4 INT32, SUM, root " + root + ")", comm -> comm.reduce(ints(4), ints(4), SUM, root));
    }

    private static CommBuffer ints(int count) {
        return CommBuffer.of(new int[count]);
    }
}
