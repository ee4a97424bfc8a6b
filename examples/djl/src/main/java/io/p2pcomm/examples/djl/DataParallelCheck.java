package io.p2pcomm.examples.djl;

import ai.djl.ndarray.NDList;
import ai.djl.training.dataset.Batch;
import ai.djl.training.optimizer.Optimizer;
import ai.djl.training.tracker.Tracker;
import ai.djl.translate.TranslateException;
import io.p2pcomm.P2PComm;
import io.p2pcomm.djl.DataParallel;
import io.p2pcomm.djl.StepRule;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.function.Supplier;
import java.util.function.UnaryOperator;
import java.util.stream.LongStream;

/** Checks each way of training with comm-djl against one process of plain DJL. For three ranks; the argument is a folder. */
public final class DataParallelCheck {
    static final Tracker RATE = Tracker.fixed(0.01f);
    static final double ROUNDING = 2e-5;

    /** Leaves a last batch of two examples, and so none for the third rank. */
    static final int BATCH = 11;

    private static final double UNCLIPPED = Double.POSITIVE_INFINITY;

    private final P2PComm comm;

    private DataParallelCheck(P2PComm comm) {
        this.comm = comm;
    }

    public static void main(String[] args) throws IOException, TranslateException {
        try (P2PComm comm = P2PComm.fromEnvironment()) {
            Engines.start(comm);
            DataParallelCheck check = new DataParallelCheck(comm);
            check.waysOfStepping();
            check.unevenBatches();
            check.batchNormalisation();
            check.checkpoints(Path.of(args[0]));
        }
    }

    static Optimizer adam() {
        return Optimizer.adam()
                .optLearningRateTracker(RATE)
                .optWeightDecays(0.01f)
                .build();
    }

    static StepRule ourAdam() {
        return StepRule.adam(RATE).withWeightDecay(0.01f);
    }

    private static Optimizer sgd(float momentum) {
        return Optimizer.sgd()
                .setLearningRateTracker(RATE)
                .optMomentum(momentum)
                .build();
    }

    private void waysOfStepping() throws IOException, TranslateException {
        matches("DJL's Adam", DataParallelCheck::adam, 1, UNCLIPPED, ROUNDING, settings -> settings);
        matches("DJL's SGD, clipped", () -> sgd(0.9f), 1, 0.5, ROUNDING, settings -> settings.clipNorm(0.5));
        matches("SGD", () -> sgd(0), 1, UNCLIPPED, ROUNDING, settings -> settings.optimizer(StepRule.sgd(RATE, 0)));
        matches(
                "Adam, accumulated",
                DataParallelCheck::adam,
                3,
                UNCLIPPED,
                ROUNDING,
                settings -> settings.optimizer(ourAdam()));
        matches(
                "sharded Adam",
                DataParallelCheck::adam,
                1,
                UNCLIPPED,
                ROUNDING,
                settings -> settings.shardedOptimizer(ourAdam()));
        matches(
                "sharded SGD, clipped",
                () -> sgd(0.9f),
                1,
                0.5,
                ROUNDING,
                settings -> settings.shardedOptimizer(StepRule.sgd(RATE, 0.9f)).clipNorm(0.5));
        matches("bfloat16", () -> sgd(0.9f), 1, UNCLIPPED, 3e-3, DataParallel.Builder::bfloat16);
        matches(
                "sharded bfloat16",
                () -> sgd(0.9f),
                1,
                UNCLIPPED,
                3e-3,
                settings -> settings.shardedOptimizer(StepRule.sgd(RATE, 0.9f)).bfloat16());
    }

    /** Each rank begins with other weights. */
    private void matches(
            String what,
            Supplier<Optimizer> optimizer,
            int accumulated,
            double maxNorm,
            double tolerance,
            UnaryOperator<DataParallel.Builder> settings)
            throws IOException, TranslateException {
        try (Toy reference = new Toy(0, optimizer.get(), false);
                Toy toy = new Toy(comm.rank(), optimizer.get(), false);
                DataParallel parallel = settings.apply(builder(comm, toy).accumulate(accumulated))
                        .build()) {
            reference.trainAlone(2, BATCH * accumulated, maxNorm);
            parallel.trainEpoch(toy.data);
            parallel.trainEpoch(toy.data);
            Weights.requireIdentical(comm, toy.trainer);
            report(what + " matches one process to " + (float) toy.requireLike(reference, tolerance, what));
            requireEvaluation(parallel.evaluate(toy.data), toy);
            if (what.equals("sharded Adam")) {
                require(
                        Math.abs(parallel.stateBytes() - 8L * Weights.of(toy.trainer).length / 3) <= 32,
                        "a rank holds a third of the state");
            }
        }
    }

    static DataParallel.Builder builder(P2PComm comm, Toy toy) {
        return DataParallel.builder(comm, toy.trainer).batchSize(BATCH).bucketBytes(300);
    }

    private static void requireEvaluation(Map<String, Double> metrics, Toy toy) {
        try (Batch all = toy.batch(range(0, Toy.EXAMPLES))) {
            NDList predictions = toy.trainer.evaluate(all.getData());
            double loss =
                    toy.trainer.getLoss().evaluate(all.getLabels(), predictions).getFloat();
            long right = predictions
                    .head()
                    .argMax(1)
                    .eq(all.getLabels().head())
                    .countNonzero()
                    .getLong();
            require(
                    Math.abs(metrics.getOrDefault("loss", Double.NaN) - loss) < ROUNDING,
                    "the evaluated loss counts each example once");
            require(
                    Math.abs(metrics.getOrDefault("accuracy", Double.NaN) * Toy.EXAMPLES - right) < 1e-3,
                    "so does the accuracy");
        }
    }

    /** Rank r has 2r batches of 3r + 1 examples, so rank 0 has none. */
    private void unevenBatches() {
        try (Toy reference = new Toy(0, adam(), false);
                Toy toy = new Toy(comm.rank(), adam(), false);
                DataParallel parallel =
                        builder(comm, toy).shardedOptimizer(ourAdam()).build()) {
            do {
                if (parallel.steps() < 2L * comm.rank()) {
                    try (Batch batch = toy.batch(unevenShare(comm.rank(), parallel.steps()))) {
                        parallel.backward(batch);
                    }
                }
            } while (parallel.step());
            double losses = 0;
            for (int step = 0; step < 4; step++) {
                List<Long> all = new ArrayList<>(step < 2 ? unevenShare(1, step) : List.of());
                all.addAll(unevenShare(2, step));
                losses += all.size() * reference.stepAlone(all, UNCLIPPED);
            }
            require(parallel.steps() == 4, "the ranks step until the last has run out");
            require(
                    Math.abs(parallel.metrics().getOrDefault("loss", Double.NaN) - losses / 36) < ROUNDING,
                    "the loss is the mean over all examples");
            report("uneven batches match one process to "
                    + (float) toy.requireLike(reference, ROUNDING, "uneven batches"));
        }
    }

    private static List<Long> unevenShare(int rank, long step) {
        return range(20 * step + 5L * rank, 3 * rank + 1);
    }

    private void batchNormalisation() throws IOException, TranslateException {
        try (Toy toy = new Toy(comm.rank(), adam(), true);
                DataParallel parallel = builder(comm, toy).batchSize(30).build()) {
            parallel.trainEpoch(toy.data);
            Weights.requireIdentical(comm, toy.trainer);
            float moved = toy.trainer
                    .getModel()
                    .getBlock()
                    .getParameters()
                    .get("03BatchNorm_runningMean")
                    .getArray()
                    .abs()
                    .sum()
                    .getFloat();
            require(moved > 0, "the running mean has moved");
            report("batch normalisation's statistics match on all ranks");
        }
    }

    /** Three ranks save in the middle of an epoch; two go on sharded with other buckets, and one alone unsharded. */
    private void checkpoints(Path folder) throws IOException, TranslateException {
        Path file = folder.resolve("checkpoint");
        try (Toy toy = new Toy(comm.rank(), adam(), false);
                DataParallel parallel =
                        builder(comm, toy).shardedOptimizer(ourAdam()).build()) {
            while (parallel.steps() < 13) {
                parallel.trainStep(toy.data);
            }
            parallel.save(file);
            requireRefusal(() -> parallel.save(folder.resolve("missing/checkpoint")), "NoSuchFile");
            if (comm.rank() == 0) {
                byte[] bytes = Files.readAllBytes(file);
                bytes[bytes.length / 2] ^= 1;
                Files.write(folder.resolve("damaged"), bytes);
            }
            requireRefusal(() -> parallel.load(folder.resolve("damaged")), "damaged");
        }
        try (Toy other = new Toy(0, adam(), true);
                DataParallel parallel =
                        builder(comm, other).optimizer(ourAdam()).build()) {
            requireRefusal(() -> parallel.load(file), "where the model has 03BatchNorm_gamma");
        }
        for (Path stored : List.of(file, folder.resolve("version-1"))) {
            resume(stored);
        }
    }

    private void resume(Path file) throws IOException, TranslateException {
        try (P2PComm part = comm.split(comm.rank() / 2, 0);
                Toy reference = new Toy(0, adam(), false);
                Toy toy = new Toy(9, adam(), false)) {
            DataParallel.Builder settings = builder(part, toy).bucketBytes(1 << 20);
            try (DataParallel parallel = (part.worldSize() == 1
                            ? settings.optimizer(ourAdam())
                            : settings.shardedOptimizer(ourAdam()))
                    .build()) {
                parallel.load(file);
                parallel.trainEpoch(toy.data);
                reference.trainAlone(2, BATCH, UNCLIPPED);
                report(file.getFileName() + ", resumed on other ranks, matches one process to "
                        + (float) toy.requireLike(reference, ROUNDING, "resuming"));
            }
        }
    }

    private static void requireRefusal(Runnable call, String words) {
        String said = "";
        try {
            call.run();
        } catch (UncheckedIOException e) {
            said = String.valueOf(e.getMessage());
        }
        require(said.contains(words), "the error \"" + said + "\" says " + words);
    }

    private static List<Long> range(long first, int count) {
        return LongStream.range(first, first + count).boxed().toList();
    }

    private static void require(boolean holds, String what) {
        if (!holds) {
            throw new IllegalStateException("it does not hold that " + what);
        }
    }

    private void report(String line) {
        if (comm.rank() == 0) {
            System.out.println(line);
        }
    }
}
