package io.p2pcomm.djl;

import static io.p2pcomm.djl.Job.assertRefused;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import ai.djl.TrainingDivergedException;
import ai.djl.metric.Metric;
import ai.djl.training.EasyTrain;
import ai.djl.training.Trainer;
import ai.djl.training.dataset.Batch;
import ai.djl.training.listener.EarlyStoppingListener;
import ai.djl.training.listener.EarlyStoppingListener.EarlyStoppedException;
import ai.djl.training.listener.LoggingTrainingListener;
import ai.djl.training.listener.SaveModelTrainingListener;
import ai.djl.training.listener.TrainingListener;
import ai.djl.training.listener.TrainingListenerAdapter;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.stream.Stream;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

@Tag("engine")
class ListenersTest {
    /** Notes each call as a letter, and the figures that can be read in it. */
    private static final class Witness extends TrainingListenerAdapter {
        final StringBuilder calls = new StringBuilder();
        final List<Double> figures = new ArrayList<>();

        @Override
        public void onTrainingBatch(Trainer trainer, BatchData batch) {
            calls.append('t');
            figures.add(trainer.getMetrics().latestMetric("train_all_loss").getValue());
        }

        @Override
        public void onValidationBatch(Trainer trainer, BatchData batch) {
            calls.append('v');
        }

        @Override
        public void onEpoch(Trainer trainer) {
            calls.append('E');
            Stream.of("train_loss", "validate_loss", "train_accuracy", "validate_accuracy")
                    .forEach(name -> figures.add((double)
                            trainer.getTrainingResult().getEvaluations().get(name)));
        }

        double[] figures() {
            return figures.stream().mapToDouble(Double::doubleValue).toArray();
        }
    }

    static Toy listenedTo(Net net, int seed, TrainingListener... listeners) {
        return new Toy(
                net.definition,
                seed,
                Toy.config(Toy.momentum())
                        .addTrainingListeners(TrainingListener.Defaults.basic())
                        .addTrainingListeners(listeners));
    }

    @ParameterizedTest
    @ValueSource(booleans = {true, false})
    void theySeeWhatTheyWouldInOneProcess(boolean validating) throws Exception {
        Witness alone = new Witness();
        List<Witness> witnesses = Stream.generate(Witness::new).limit(3).toList();
        try (Toy plain = listenedTo(Net.BRANCHING, 0, alone)) {
            for (int epoch = 0; epoch < 3; epoch++) {
                plain.trainAlone(plain.order(epoch, 72), 12, Double.POSITIVE_INFINITY);
                EasyTrain.evaluateDataset(plain.trainer, validating ? plain.data(24) : null);
                plain.trainer.notifyListeners(listener -> listener.onEpoch(plain.trainer));
            }
            Job.train(3, rank -> listenedTo(Net.BRANCHING, rank, witnesses.get(rank)), (comm, toy) -> {
                try (DataParallel parallel = toy.builder(comm).batchSize(12).build()) {
                    while (parallel.epoch() < 3) {
                        parallel.trainEpoch(toy.data(72));
                        if (validating) {
                            parallel.evaluate(toy.data(24));
                        }
                    }
                }
                for (String name : List.of("train_progress_loss", "train_epoch_loss", "validate_epoch_accuracy")) {
                    assertArrayEquals(series(plain, name), series(toy, name), 1e-5, name);
                }
            });
        }
        for (Witness witness : witnesses) {
            assertEquals(alone.calls.toString(), witness.calls.toString());
            assertArrayEquals(alone.figures(), witness.figures(), 1e-5);
        }
    }

    private static double[] series(Toy toy, String name) {
        return toy.trainer.getMetrics().getMetric(name).stream()
                .mapToDouble(Metric::getValue)
                .toArray();
    }

    static TrainingListener stopping(String metric) {
        return EarlyStoppingListener.builder()
                .optMonitoredMetric(metric)
                .optEpochPatience(2)
                .optEarlyStopPctImprovement(5)
                .build();
    }

    @ParameterizedTest
    @ValueSource(strings = {"validateLoss", "trainLoss"})
    void allRanksStopEarlyWhereOneProcessDoes(String metric) {
        int expected;
        try (Toy plain = listenedTo(Net.BRANCHING, 0, stopping(metric))) {
            expected = assertThrows(
                            EarlyStoppedException.class,
                            () -> EasyTrain.fit(plain.trainer, 100, plain.data(12), plain.data(24)))
                    .getStopEpoch();
        }
        Job.train(3, rank -> listenedTo(Net.BRANCHING, rank, stopping(metric)), (comm, toy) -> {
            try (DataParallel parallel = toy.builder(comm).batchSize(12).build()) {
                assertThrows(EarlyStoppedException.class, () -> {
                    while (parallel.epoch() < 100) {
                        parallel.trainEpoch(toy.data(12));
                        parallel.evaluate(toy.data(24));
                    }
                });
                assertEquals(expected, parallel.epoch());
            }
        });
    }

    @Test
    void whatAListenerThrowsOnOneRankIsThrownOnAllBeforeTheNextStep() {
        TrainingListener impatient = new TrainingListenerAdapter() {
            @Override
            public void onEpoch(Trainer trainer) {
                throw new EarlyStoppedException(1, "time is up");
            }
        };
        Job.train(3, rank -> rank == 1 ? new Toy(Net.NOISY, 1, impatient) : new Toy(Net.NOISY, rank), (comm, toy) -> {
            try (DataParallel parallel = toy.builder(comm).build()) {
                parallel.trainEpoch(toy.data);
                assertRefused(EarlyStoppedException.class, "time is up", () -> parallel.trainEpoch(toy.data));
                assertEquals(10, parallel.steps());
            }
        });
    }

    @Test
    void aLossThatDivergesOnOneRankIsNotSteppedOn() {
        Job.train(2, rank -> listenedTo(Net.NORMALISED, rank), (comm, toy) -> {
            try (DataParallel parallel = toy.builder(comm).build();
                    Batch batch = toy.batch(Toy.range(0, 4))) {
                batch.getData().head().muli(comm.rank() == 1 ? Float.NaN : 1);
                parallel.backward(batch);
                assertRefused(TrainingDivergedException.class, "NaN", parallel::step);
                parallel.trainEpoch(toy.data);
            }
        });
    }

    @Test
    void progressLogsAndSavedModelsAppearOnce(@TempDir Path folder) {
        Queue<String> output = new ConcurrentLinkedQueue<>();
        Job.train(
                3,
                rank -> {
                    SaveModelTrainingListener saving = new SaveModelTrainingListener(folder.toString());
                    saving.setSaveModelCallback(_ -> output.add("saved by " + rank));
                    return listenedTo(Net.BRANCHING, rank, saving, new LoggingTrainingListener() {
                        @Override
                        public void onTrainingBatch(Trainer trainer, BatchData seen) {
                            output.add(seen.getBatch().getProgress() + " of "
                                    + seen.getBatch().getProgressTotal());
                        }

                        @Override
                        public void onEpoch(Trainer trainer) {
                            output.add("epoch");
                        }
                    });
                },
                (comm, toy) -> {
                    try (DataParallel parallel = toy.builder(comm).batchSize(40).build()) {
                        parallel.trainEpoch(toy.data);
                    }
                    assertEquals(comm.rank() == 0, toy.trainer.getMetrics().hasMetric("forward"));
                    assertTrue(toy.trainer.getMetrics().hasMetric("train_epoch_loss"));
                });
        assertEquals(List.of("40 of 101", "80 of 101", "101 of 101", "epoch", "saved by 0"), List.copyOf(output));
    }
}
