package io.p2pcomm.djl;

import static io.p2pcomm.djl.Job.assertRefused;
import static io.p2pcomm.djl.Toy.ROUNDING;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import ai.djl.training.Trainer;
import ai.djl.training.listener.EarlyStoppingListener.EarlyStoppedException;
import ai.djl.training.listener.TrainingListener;
import ai.djl.training.listener.TrainingListenerAdapter;
import ai.djl.training.tracker.Tracker;
import ai.djl.translate.TranslateException;
import io.p2pcomm.CommOptions;
import io.p2pcomm.MismatchException;
import io.p2pcomm.P2PComm;
import io.p2pcomm.Rendezvous;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.locks.LockSupport;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** The one call: whatever happens to the ranks, it ends as an undisturbed job of one rank does. */
@Tag("engine")
class FitTest {
    private static final int MOST_EPOCHS = 50;

    @TempDir
    Path folder;

    private record Ending(int epochs, Map<String, Double> figures, List<Double> weights) {
        void assertLike(Ending expected) {
            assertEquals(expected.epochs, epochs);
            assertEquals(expected.figures.get("loss"), figures.get("loss"), ROUNDING);
            for (int i = 0; i < weights.size(); i++) {
                assertEquals(expected.weights.get(i), weights.get(i), ROUNDING);
            }
        }
    }

    private static final class Death extends Error {
        private static final long serialVersionUID = 1;
    }

    /** Ends its rank at the nth call of a kind: t for a training batch, v for a validation batch, e for an epoch. */
    private static final class Fate extends TrainingListenerAdapter {
        private final char kind;
        private int left;

        Fate(char kind, int call) {
            this.kind = kind;
            this.left = call;
        }

        @Override
        public void onTrainingBatch(Trainer trainer, BatchData batch) {
            meet('t');
        }

        @Override
        public void onValidationBatch(Trainer trainer, BatchData batch) {
            meet('v');
        }

        @Override
        public void onEpoch(Trainer trainer) {
            meet('e');
        }

        private void meet(char met) {
            if (met == kind && --left == 0) {
                throw new Death();
            }
        }
    }

    /** It stops early, and a listener unfreezes its first layers after the first epoch. */
    private static Toy toy(int seed, TrainingListener extra) {
        TrainingListener unfreezing = new TrainingListenerAdapter() {
            @Override
            public void onEpoch(Trainer trainer) {
                if (trainer.getTrainingResult().getEpoch() == 1) {
                    trainer.getModel().getBlock().freezeParameters(false);
                }
            }
        };
        Toy toy = ListenersTest.listenedTo(
                Net.BRANCHING, seed, extra, unfreezing, ListenersTest.stopping("validateLoss"));
        OneProcessTest.freezeFor(0, toy);
        return toy;
    }

    private static Toy toy(int seed) {
        return toy(seed, new TrainingListenerAdapter() {});
    }

    private static DataParallel build(P2PComm comm, Toy toy, boolean sharded) {
        StepRule rule = StepRule.adamW(Tracker.multiFactor()
                .setBaseValue(0.02f)
                .setSteps(new int[] {5, 12, 19})
                .optFactor(0.8f)
                .build());
        return (sharded
                        ? toy.builder(comm).shardedOptimizer(rule)
                        : toy.builder(comm).optimizer(rule))
                .build();
    }

    private TrainingPlan plan(Toy toy, int epochs) {
        return TrainingPlan.of(toy.data, epochs).validatingOn(toy.data(30)).savingTo(folder.resolve("run/state"), 4);
    }

    private static Ending fit(DataParallel parallel, Toy toy, TrainingPlan plan)
            throws IOException, TranslateException {
        Map<String, Double> figures = parallel.fit(plan);
        return new Ending(
                parallel.epoch(), figures, Arrays.stream(toy.weights()).boxed().toList());
    }

    /** By the calls that fit stands for. */
    private static Ending undisturbed() {
        CompletableFuture<Ending> ending = new CompletableFuture<>();
        Job.train(1, FitTest::toy, (comm, toy) -> {
            try (DataParallel parallel = build(comm, toy, false)) {
                assertThrows(EarlyStoppedException.class, () -> {
                    while (parallel.epoch() < MOST_EPOCHS) {
                        parallel.trainEpoch(toy.data);
                        parallel.evaluate(toy.data(30));
                    }
                });
                assertTrue(parallel.epoch() > 3, "the tests disturb the first three epochs");
                ending.complete(new Ending(
                        parallel.epoch(),
                        parallel.evaluate(toy.data(30)),
                        Arrays.stream(toy.weights()).boxed().toList()));
            }
        });
        return ending.join();
    }

    @ParameterizedTest
    @CsvSource({
        "0, t, 1",
        "0, t, 7",
        "0, t, 11",
        "1, t, 14",
        "0, v, 1",
        "2, v, 5",
        "0, e, 1",
        "1, e, 3",
    })
    void itGoesOnWithoutALostRank(int lost, char kind, int call) throws IOException {
        Ending expected = undisturbed();
        for (boolean sharded : new boolean[] {false, true}) {
            Files.deleteIfExists(folder.resolve("run/state"));
            Job.run(3, rank -> toy(rank, new Fate(rank == lost ? kind : '-', call)), (comm, toy) -> {
                boolean doomed = comm.rank() == lost;
                try (DataParallel parallel = build(comm, toy, sharded)) {
                    TrainingPlan plan = plan(toy, MOST_EPOCHS).withoutGrowing();
                    if (doomed) {
                        assertThrows(Death.class, () -> parallel.fit(plan));
                        comm.abort();
                    } else {
                        fit(parallel, toy, plan).assertLike(expected);
                        assertEquals(2, parallel.comm().worldSize());
                    }
                }
            });
        }
    }

    @Test
    void aJobThatIsStartedAgainAndAgainResumesAndStaysStopped() {
        Ending expected = undisturbed();
        assertThrows(Death.class, () -> fitOn(2, new Fate('t', 7), MOST_EPOCHS, null));
        assertThrows(Death.class, () -> fitOn(3, new Fate('e', 1), MOST_EPOCHS, null));
        fitOn(1, new Fate('-', 0), expected.epochs - 1, null);
        fitOn(2, new Fate('-', 0), MOST_EPOCHS, expected);
        fitOn(3, new Fate('t', 1), MOST_EPOCHS, expected);
    }

    /** All ranks meet the fate, each with a copy of its own. */
    private void fitOn(int ranks, Fate fate, int epochs, Ending expected) {
        Job.run(ranks, rank -> toy(rank, new Fate(fate.kind, fate.left)), (comm, toy) -> {
            try (DataParallel parallel = build(comm, toy, true)) {
                Ending ending = fit(parallel, toy, plan(toy, epochs).withoutGrowing());
                if (expected != null) {
                    ending.assertLike(expected);
                }
            }
        });
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void rankZeroIsLostAndReplaced(boolean sharded) throws Exception {
        Ending expected = undisturbed();
        Rendezvous rendezvous = Rendezvous.inFolder(Files.createDirectory(folder.resolve("rendezvous")));
        CommOptions options = CommOptions.builder()
                .jobId("fit")
                .secret("a secret for one test")
                .build();
        CompletableFuture<P2PComm> newcomer = new CompletableFuture<>();
        // The job is so short that it has to dawdle until its replacement has come.
        List<Toy> toys = new ArrayList<>(List.of(toy(0, new Fate('t', 14))));
        for (int rank = 1; rank < 4; rank++) {
            toys.add(toy(rank, new TrainingListenerAdapter() {
                private int batches;

                @Override
                public void onTrainingBatch(Trainer trainer, BatchData batch) {
                    long until = System.nanoTime() + Duration.ofSeconds(2).toNanos();
                    batches++;
                    while (batches > 14 && !newcomer.isDone() && System.nanoTime() < until) {
                        LockSupport.parkNanos(Duration.ofMillis(10).toNanos());
                    }
                }
            }));
        }
        try (ExecutorService threads = Executors.newCachedThreadPool()) {
            List<Future<Ending>> endings = new ArrayList<>();
            for (int rank = 0; rank < 3; rank++) {
                int first = rank;
                endings.add(threads.submit(() -> {
                    try (P2PComm comm = P2PComm.join(rendezvous, first, 3, options)) {
                        return fitToTheEnd(comm, toys.get(first), sharded);
                    } catch (Death _) {
                        try (P2PComm comm = P2PComm.join(rendezvous, first, 3, options)) {
                            newcomer.complete(comm);
                            return fitToTheEnd(comm, toys.get(3), sharded);
                        }
                    }
                }));
            }
            for (Future<Ending> ending : endings) {
                ending.get().assertLike(expected);
            }
        } finally {
            toys.forEach(Toy::close);
        }
    }

    private Ending fitToTheEnd(P2PComm comm, Toy toy, boolean sharded) throws IOException, TranslateException {
        try (DataParallel parallel = build(comm, toy, sharded)) {
            Ending ending = fit(parallel, toy, plan(toy, MOST_EPOCHS));
            assertEquals(3, parallel.comm().worldSize());
            return ending;
        } catch (Death death) {
            comm.abort();
            throw death;
        }
    }

    @Test
    void whatWouldFailAtTheFirstLostRankIsRefusedAtTheStart() throws IOException {
        Path notACheckpoint = Files.writeString(folder.resolve("notes"), "not to be overwritten");
        Job.run(2, FitTest::toy, (comm, toy) -> {
            TrainingPlan plan = TrainingPlan.of(toy.data, 1).withoutGrowing();
            try (DataParallel parallel = toy.builder(comm).build()) {
                assertRefused(IllegalStateException.class, "StepRule", () -> parallel.fit(plan));
            }
            try (DataParallel parallel = build(comm, toy, true)) {
                double[] before = toy.weights();
                assertRefused(IllegalArgumentException.class, "savingTo()", () -> parallel.fit(plan));
                assertRefused(IllegalStateException.class, "withoutGrowing()", () -> parallel.fit(plan(toy, 1)));
                Path own = folder.resolve("disk-" + comm.rank()).resolve("state");
                assertRefused(MismatchException.class, "all ranks share", () -> parallel.fit(plan.savingTo(own, 1)));
                Path blocked = comm.rank() == 0 ? own : notACheckpoint.resolve("state");
                assertRefused(
                        IllegalArgumentException.class,
                        "could not save",
                        () -> parallel.fit(plan.savingTo(blocked, 1)));
                assertRefused(
                        UncheckedIOException.class,
                        "not a checkpoint",
                        () -> parallel.fit(plan.savingTo(notACheckpoint, 1)));
                assertRefused(
                        MismatchException.class,
                        "a validation set of 31 examples",
                        () -> parallel.fit(plan.validatingOn(toy.data(30 + comm.rank()))));
                assertArrayEquals(before, toy.weights());
            }
        });
        assertEquals("not to be overwritten", Files.readString(notACheckpoint));
    }
}
