package io.p2pcomm.djl;

import static io.p2pcomm.djl.Job.assertRefused;
import static io.p2pcomm.djl.Toy.RATE;
import static io.p2pcomm.djl.Toy.ROUNDING;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;

import ai.djl.training.optimizer.Optimizer;
import ai.djl.training.tracker.Tracker;
import ai.djl.translate.TranslateException;
import io.p2pcomm.P2PComm;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

@Tag("engine")
class CheckpointTest {
    private Path file;

    @BeforeEach
    void nameFile(@TempDir Path folder) {
        file = folder.resolve("checkpoint");
    }

    /** Its tracker keeps state, and moves on by one milestone each time it is asked. */
    private static DataParallel withMilestones(P2PComm comm, Toy toy) {
        Tracker rate = Tracker.multiFactor()
                .setBaseValue(0.02f)
                .setSteps(new int[] {3, 6, 15})
                .optFactor(0.5f)
                .build();
        return toy.builder(comm).shardedOptimizer(StepRule.adamW(rate)).build();
    }

    private static void trainUntil(int steps, DataParallel parallel, Toy toy) throws IOException, TranslateException {
        while (parallel.steps() < steps) {
            parallel.trainStep(toy.data);
        }
    }

    /** An epoch has 10 steps. */
    @ParameterizedTest
    @ValueSource(ints = {0, 10, 13})
    void aRunThatResumesOrGoesBackHasTheRatesMasksAndStatisticsOfAStraightOne(int savedAt) {
        double[] straight = Job.train(2, Net.NOISY, (comm, toy) -> {
            try (DataParallel parallel = withMilestones(comm, toy)) {
                trainUntil(savedAt, parallel, toy);
                parallel.save(file);
                trainUntil(24, parallel, toy);
                double[] first = toy.weights();
                parallel.load(file);
                trainUntil(24, parallel, toy);
                assertArrayEquals(first, toy.weights());
            }
        });
        assertArrayEquals(straight, Job.train(2, rank -> new Toy(Net.NOISY, 9), (comm, toy) -> {
            try (DataParallel parallel = withMilestones(comm, toy)) {
                parallel.load(file);
                trainUntil(24, parallel, toy);
            }
        }));
    }

    /** Version 1 was written by release 0.1.0, in the same way as the other file here. */
    @ParameterizedTest
    @ValueSource(ints = {1, 2})
    void bothVersionsResumeOnOtherRanksAndWithOtherBuckets(int ranks) {
        StepRule rule = StepRule.adam(RATE).withWeightDecay(0.01f);
        Job.train(3, Net.BRANCHING, (comm, toy) -> {
            try (DataParallel parallel =
                    toy.builder(comm).shardedOptimizer(rule).build()) {
                trainUntil(13, parallel, toy);
                parallel.save(file);
            }
        });
        Optimizer adam = Optimizer.adam()
                .optLearningRateTracker(RATE)
                .optWeightDecays(0.01f)
                .build();
        try (Toy plain = new Toy(Net.BRANCHING.definition, 0, Toy.config(adam))) {
            plain.trainAlone(0);
            plain.trainAlone(1);
            for (Path stored : new Path[] {file, Net.RESOURCES.resolve("version-1")}) {
                double[] weights = Job.train(ranks, _ -> new Toy(Net.BRANCHING, 9), (comm, toy) -> {
                    DataParallel.Builder builder = toy.builder(comm).bucketBytes(1 << 20);
                    try (DataParallel parallel =
                            (ranks == 1 ? builder.optimizer(rule) : builder.shardedOptimizer(rule)).build()) {
                        parallel.load(stored);
                        assertEquals(1, parallel.epoch());
                        parallel.trainEpoch(toy.data);
                    }
                });
                assertArrayEquals(plain.weights(), weights, ROUNDING);
            }
        }
    }

    /** Release 0.1.0 wrote it after 13 steps of one rank. */
    @Test
    void versionOneResumesWithFrozenLayersAndRunningStatistics() {
        try (Toy plain = new Toy(Net.NORMALISED, 0)) {
            plain.layer(0).freezeParameters(true);
            plain.trainAlone(0);
            plain.trainAlone(1);
            double[] weights = Job.train(1, _ -> new Toy(Net.NORMALISED, 9), (comm, toy) -> {
                toy.layer(0).freezeParameters(true);
                try (DataParallel parallel =
                        toy.builder(comm).optimizer(StepRule.sgd(RATE, 0.9f)).build()) {
                    parallel.load(Net.RESOURCES.resolve("version-1-frozen"));
                    parallel.trainEpoch(toy.data);
                }
            });
            assertArrayEquals(plain.weights(), weights, ROUNDING);
        }
    }

    @Test
    void frozenLayersComeBackFrozenAndWithTheirState() {
        double[] straight = Job.train(3, Net.BRANCHING, (comm, toy) -> {
            try (DataParallel parallel = withMilestones(comm, toy)) {
                for (int epoch = 0; epoch < 3; epoch++) {
                    OneProcessTest.freezeFor(epoch, toy);
                    trainUntil(10 * epoch + 5, parallel, toy);
                }
                parallel.save(file);
                restThenGoOn(parallel, toy);
            }
        });
        assertArrayEquals(straight, Job.train(3, Net.BRANCHING, (comm, toy) -> {
            OneProcessTest.freezeFor(0, toy);
            try (DataParallel parallel = withMilestones(comm, toy)) {
                parallel.load(file);
                restThenGoOn(parallel, toy);
            }
        }));
    }

    private static void restThenGoOn(DataParallel parallel, Toy toy) throws IOException, TranslateException {
        trainUntil(28, parallel, toy);
        OneProcessTest.freezeFor(3, toy);
        trainUntil(31, parallel, toy);
    }

    @Test
    void theTrainersOptimiserCannotResumeButMayTakeTheWeights() {
        double[] saved = Job.train(2, Net.NORMALISED, (comm, toy) -> {
            try (DataParallel parallel = toy.builder(comm).build()) {
                trainUntil(3, parallel, toy);
                parallel.save(file);
                assertRefused(IllegalStateException.class, "StepRule", () -> parallel.load(file));
            }
        });
        for (boolean byRule : new boolean[] {false, true}) {
            assertArrayEquals(saved, Job.train(3, _ -> new Toy(Net.NORMALISED, 9), (comm, toy) -> {
                try (DataParallel parallel = byRule
                        ? withMilestones(comm, toy)
                        : toy.builder(comm).seed(4).build()) {
                    assertRefused(RuntimeException.class, "loadWeights()", () -> parallel.load(file));
                    parallel.loadWeights(file);
                    assertEquals(0, parallel.steps());
                }
            }));
        }
    }

    @Test
    void aFileThatCannotBeUsedIsRefusedOnAllRanksAndChangesNothing() {
        Path damaged = file.resolveSibling("damaged");
        Job.train(2, Net.BRANCHING, (comm, toy) -> {
            try (DataParallel parallel = withMilestones(comm, toy)) {
                trainUntil(3, parallel, toy);
                parallel.save(file);
                trainUntil(4, parallel, toy);
                if (comm.rank() == 0) {
                    byte[] bytes = Files.readAllBytes(file);
                    bytes[bytes.length / 2] ^= 1;
                    Files.write(damaged, bytes);
                }
                double[] before = toy.weights();
                Path missing = file.resolveSibling("missing/checkpoint");
                assertRefused(UncheckedIOException.class, "NoSuchFile", () -> parallel.save(missing));
                assertRefused(UncheckedIOException.class, "NoSuchFile", () -> parallel.load(missing));
                assertRefused(UncheckedIOException.class, "damaged or cut short", () -> parallel.load(damaged));
                assertRefused(UncheckedIOException.class, "damaged or cut short", () -> parallel.loadWeights(damaged));
                assertArrayEquals(before, toy.weights());
                trainUntil(5, parallel, toy);
            }
            try (DataParallel parallel =
                    toy.builder(comm).seed(1).optimizer(StepRule.adamW(RATE)).build()) {
                assertRefused(UncheckedIOException.class, "the seed 0, not 1", () -> parallel.load(file));
            }
        });
        Job.train(2, Net.NORMALISED, (comm, toy) -> {
            try (DataParallel parallel = withMilestones(comm, toy)) {
                assertRefused(
                        UncheckedIOException.class, "where the model has 01Linear_weight", () -> parallel.load(file));
            }
        });
    }
}
