package io.p2pcomm.djl;

import static io.p2pcomm.djl.Toy.BATCH;
import static io.p2pcomm.djl.Toy.EXAMPLES;
import static io.p2pcomm.djl.Toy.RATE;
import static io.p2pcomm.djl.Toy.ROUNDING;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;

import ai.djl.ndarray.NDArray;
import ai.djl.ndarray.NDList;
import ai.djl.ndarray.types.DataType;
import ai.djl.nn.SequentialBlock;
import ai.djl.training.DefaultTrainingConfig;
import ai.djl.training.dataset.Batch;
import ai.djl.training.loss.Loss;
import ai.djl.training.loss.SoftmaxCrossEntropyLoss;
import ai.djl.training.optimizer.Optimizer;
import ai.djl.training.tracker.Tracker;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.function.IntFunction;
import java.util.stream.Stream;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.MethodSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Compares each way of training with one process of plain DJL. */
@Tag("engine")
class OneProcessTest {
    private static final double MAX_NORM = 0.5;

    /** Is well above the rounding in a gradient that is zero in theory, which Adam would blow up to a whole step. */
    private static final float EPSILON = 1e-4f;

    enum Steps {
        TRAINERS_MOMENTUM,
        TRAINERS_ADAM,
        SGD,
        SHARDED_MOMENTUM,
        ADAM,
        SHARDED_ADAM_W;

        /** Plain DJL decays a tied TorchScript weight once for each of its names, so that model has no decay. */
        Optimizer plain(Net net) {
            return switch (this) {
                case TRAINERS_MOMENTUM, SHARDED_MOMENTUM -> Toy.momentum();
                case SGD ->
                    Optimizer.sgd()
                            .setLearningRateTracker(falling())
                            .optWeightDecays(decay(net))
                            .build();
                case TRAINERS_ADAM, ADAM ->
                    Optimizer.adam()
                            .optLearningRateTracker(RATE)
                            .optEpsilon(EPSILON)
                            .optWeightDecays(decay(net))
                            .build();
                case SHARDED_ADAM_W -> adamW(decay(net));
            };
        }

        DataParallel.Builder set(DataParallel.Builder builder, Net net) {
            return switch (this) {
                case TRAINERS_MOMENTUM, TRAINERS_ADAM -> builder;
                case SGD -> builder.optimizer(StepRule.sgd(falling(), 0).withWeightDecay(decay(net)));
                case SHARDED_MOMENTUM -> builder.shardedOptimizer(StepRule.sgd(RATE, 0.9f));
                case ADAM ->
                    builder.optimizer(StepRule.adam(RATE, 0.9f, 0.999f, EPSILON).withWeightDecay(decay(net)));
                case SHARDED_ADAM_W ->
                    builder.shardedOptimizer(
                            StepRule.adamW(RATE, 0.9f, 0.999f, EPSILON).withWeightDecay(decay(net)));
            };
        }

        private static float decay(Net net) {
            return net == Net.SCRIPTED_TIED ? 0 : 0.1f;
        }

        private static Tracker falling() {
            return step -> 0.04f / (3 + step);
        }
    }

    enum Option {
        NONE,
        ACCUMULATED,
        CLIPPED,
        DROP_LAST,
        BFLOAT16;

        DataParallel.Builder set(DataParallel.Builder builder) {
            return switch (this) {
                case NONE -> builder;
                case ACCUMULATED -> builder.accumulate(3);
                case CLIPPED -> builder.clipNorm(MAX_NORM);
                case DROP_LAST -> builder.dropLast();
                case BFLOAT16 -> builder.bfloat16();
            };
        }
    }

    static Stream<Arguments> ways() {
        return Stream.of(
                        Net.BRANCHING, Net.CONVOLUTIONAL, Net.SHARING, Net.SCRIPTED_TIED, Net.SCRIPTED_FIXED_STATISTICS)
                .flatMap(net -> Stream.of(Steps.values())
                        .flatMap(steps -> Stream.of(Option.values()).map(option -> Arguments.of(net, steps, option))));
    }

    @ParameterizedTest
    @MethodSource("ways")
    void oneToThreeRanksEndWithTheWeightsOfPlainDjl(Net net, Steps steps, Option option) {
        int examples = 4 * BATCH + 2;
        IntFunction<Toy> toys = seed -> new Toy(net.definition, seed, Toy.config(steps.plain(net)));
        try (Toy plain = toys.apply(0)) {
            for (int epoch = 0; epoch < 2; epoch++) {
                plain.trainAlone(
                        plain.order(epoch, examples).subList(0, option == Option.DROP_LAST ? 4 * BATCH : examples),
                        option == Option.ACCUMULATED ? 3 * BATCH : BATCH,
                        option == Option.CLIPPED ? MAX_NORM : Double.POSITIVE_INFINITY);
            }
            for (int ranks = 1; ranks <= 3; ranks++) {
                double[] weights = Job.train(ranks, toys, (comm, toy) -> {
                    try (DataParallel parallel =
                            option.set(steps.set(toy.builder(comm), net)).build()) {
                        parallel.trainEpoch(toy.data(examples));
                        parallel.trainEpoch(toy.data(examples));
                    }
                });
                assertArrayEquals(
                        plain.weights(), weights, option == Option.BFLOAT16 ? 5e-3 : ROUNDING, ranks + " ranks");
            }
        }
    }

    /** With batches of 3 on 3 ranks, no rank can tell by its own example's shape. */
    @ParameterizedTest
    @CsvSource({"false, 3", "true, 3", "false, 11", "true, 11"})
    void aLossMayBeASumOrOneNumberForEachExample(boolean scalar, int batchSize) {
        IntFunction<Toy> toys = seed -> new Toy(
                Net.BRANCHING.definition,
                seed,
                new DefaultTrainingConfig(new Loss("sum") {
                            @Override
                            public NDArray evaluate(NDList labels, NDList scores) {
                                NDArray each = scores.head()
                                        .sub(labels.head().oneHot(Toy.CLASSES))
                                        .square()
                                        .mul(0.01f);
                                return scalar ? each.sum() : each;
                            }
                        })
                        .optOptimizer(Toy.momentum()));
        try (Toy plain = toys.apply(0);
                Batch all = plain.batch(Toy.range(0, EXAMPLES))) {
            plain.trainAlone(plain.order(0, EXAMPLES), 2 * batchSize, Double.POSITIVE_INFINITY);
            float sum = plain.trainer
                    .getLoss()
                    .evaluate(all.getLabels(), plain.trainer.evaluate(all.getData()))
                    .sum()
                    .getFloat();
            double[] weights = Job.train(3, toys, (comm, toy) -> {
                try (DataParallel parallel =
                        toy.builder(comm).batchSize(batchSize).accumulate(2).build()) {
                    parallel.trainEpoch(toy.data);
                    assertEquals(sum / EXAMPLES, parallel.evaluate(toy.data).get("sum"), ROUNDING);
                }
            });
            assertArrayEquals(plain.weights(), weights, ROUNDING);
        }
    }

    @Test
    void anEvaluationCountsEveryExampleOnce() {
        try (Toy plain = new Toy(Net.BRANCHING, 0);
                Batch all = plain.batch(Toy.range(0, EXAMPLES))) {
            NDList scores = plain.trainer.evaluate(all.getData());
            double loss =
                    plain.trainer.getLoss().evaluate(all.getLabels(), scores).getFloat();
            long right = scores.head()
                    .argMax(1)
                    .eq(all.getLabels().head())
                    .countNonzero()
                    .getLong();
            Job.train(3, Net.BRANCHING, (comm, toy) -> {
                try (DataParallel parallel = toy.builder(comm).dropLast().build()) {
                    Map<String, Double> figures = parallel.evaluate(toy.data);
                    assertEquals(loss, figures.get("loss"), ROUNDING);
                    assertEquals((double) right, figures.get("accuracy") * EXAMPLES, 1e-3);
                }
            });
        }
    }

    /** In step s of 4, rank r has 2r - s batches of 3r + 1 examples, so rank 0 never has any. */
    @ParameterizedTest
    @EnumSource(names = {"TRAINERS_MOMENTUM", "SHARDED_MOMENTUM"})
    void aLoopOfOnesOwnMayHaveAnyBatchesOnAnyRanks(Steps steps) {
        try (Toy plain = new Toy(Net.SCRIPTED_TIED, 0)) {
            for (int step = 0; step < 4; step++) {
                List<Long> all = new ArrayList<>();
                unevenBatches(1, step).forEach(all::addAll);
                unevenBatches(2, step).forEach(all::addAll);
                plain.trainAlone(all, all.size(), Double.POSITIVE_INFINITY);
            }
            double[] weights = Job.train(3, Net.SCRIPTED_TIED, (comm, toy) -> {
                try (DataParallel parallel =
                        steps.set(toy.builder(comm), Net.SCRIPTED_TIED).build()) {
                    do {
                        for (List<Long> examples : unevenBatches(comm.rank(), (int) parallel.steps())) {
                            try (Batch batch = toy.batch(examples)) {
                                parallel.backward(batch);
                            }
                        }
                    } while (parallel.step());
                    parallel.endEpoch();
                    assertEquals(4, parallel.steps());
                }
            });
            assertArrayEquals(plain.weights(), weights, ROUNDING);
        }
    }

    private static List<List<Long>> unevenBatches(int rank, int step) {
        List<List<Long>> batches = new ArrayList<>();
        for (int batch = 0; batch < 2 * rank - step; batch++) {
            batches.add(Toy.range(20L * step + 7L * batch + rank, 3 * rank + 1));
        }
        return batches;
    }

    @ParameterizedTest
    @EnumSource(names = {"TRAINERS_MOMENTUM", "SHARDED_MOMENTUM"})
    void layersMayBeFrozenAndUnfrozenAtAnyTime(Steps steps) {
        try (Toy plain = withFrozenLayer(0, Toy.momentum())) {
            for (int epoch = 0; epoch < 4; epoch++) {
                freezeFor(epoch, plain);
                plain.trainAlone(epoch);
            }
            double[] weights = Job.train(3, seed -> withFrozenLayer(seed, Toy.momentum()), (comm, toy) -> {
                try (DataParallel parallel =
                        steps.set(toy.builder(comm), Net.BRANCHING).build()) {
                    while (parallel.epoch() < 4) {
                        freezeFor(parallel.epoch(), toy);
                        parallel.trainEpoch(toy.data);
                    }
                }
            });
            assertArrayEquals(plain.weights(), weights, ROUNDING);
        }
    }

    /** Plain DJL does not repeat itself here, as the order in which it updates the parameters decides their rates. */
    @Test
    void ranksStayEqualWhenTheTrainersAdamMeetsAnUnfrozenLayer() {
        for (int attempt = 0; attempt < 5; attempt++) {
            Job.train(3, seed -> withFrozenLayer(seed, adamW(0)), (comm, toy) -> {
                try (DataParallel parallel = toy.builder(comm).build()) {
                    parallel.trainStep(toy.data);
                    freezeFor(1, toy);
                    parallel.trainEpoch(toy.data);
                }
            });
        }
    }

    private static Toy withFrozenLayer(int seed, Optimizer optimizer) {
        Toy toy = new Toy(Net.BRANCHING.definition, seed, Toy.config(optimizer));
        freezeFor(0, toy);
        return toy;
    }

    /** The first layers begin late, and the last takes a rest. */
    static void freezeFor(int epoch, Toy toy) {
        toy.layer(0).freezeParameters(epoch == 0);
        toy.layer(1).freezeParameters(epoch == 0);
        toy.layer(3).freezeParameters(epoch == 2);
    }

    @Test
    void exemptParametersDoNotDecay() {
        Optimizer decaying = adamW(0.5f);
        Optimizer steady = adamW(0);
        Optimizer byName = new Optimizer(Optimizer.adamW()) {
            @Override
            public void update(String parameterId, NDArray weight, NDArray gradient) {
                ("bias".equals(weight.getName()) ? steady : decaying).update(parameterId, weight, gradient);
            }
        };
        try (Toy plain = new Toy(Net.BRANCHING.definition, 0, Toy.config(byName))) {
            plain.trainAlone(0);
            double[] weights = Job.train(3, Net.BRANCHING, (comm, toy) -> {
                StepRule rule = StepRule.adamW(RATE, 0.9f, 0.999f, EPSILON)
                        .withoutDecayOn((name, _) -> name.equals("02Linear_bias"))
                        .withWeightDecay(0.5f)
                        .withoutDecayOn((name, _) -> name.equals("04Linear_bias"));
                try (DataParallel parallel =
                        toy.builder(comm).shardedOptimizer(rule).build()) {
                    parallel.trainEpoch(toy.data);
                    assertEquals(
                            8.0 * toy.weights().length / 3, (double) parallel.stateBytes(), 32, "a third of the state");
                }
            });
            assertArrayEquals(plain.weights(), weights, ROUNDING);
        }
    }

    /** The loss is scaled so far that the sum of the examples' gradients would overflow. */
    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void float16GradientsStayTheSizeOfAMean(boolean ownLoop) {
        float lossScale = 4096;
        IntFunction<Toy> toys = seed -> new Toy(
                model -> {
                    model.setDataType(DataType.FLOAT16);
                    Net.set(model, Net.linear(Toy.CLASSES));
                },
                seed,
                new DefaultTrainingConfig(new SoftmaxCrossEntropyLoss("scaled", lossScale, -1, true, true))
                        .optOptimizer(Optimizer.sgd()
                                .setLearningRateTracker(Tracker.fixed(0.5f))
                                .setRescaleGrad(1 / lossScale)
                                .build()));
        try (Toy plain = toys.apply(0)) {
            plain.trainAlone(Toy.range(0, 100), 100, Double.POSITIVE_INFINITY);
            double[] weights = Job.train(2, toys, (comm, toy) -> {
                try (DataParallel parallel = toy.builder(comm).batchSize(100).build()) {
                    if (ownLoop) {
                        for (int first = 2 * comm.rank(); first < 100; first += 4) {
                            try (Batch batch = toy.batch(Toy.range(first, 2))) {
                                parallel.backward(batch);
                            }
                        }
                        parallel.step();
                    } else {
                        parallel.trainEpoch(toy.data(100));
                    }
                }
            });
            assertArrayEquals(plain.weights(), weights, 5e-3);
        }
    }

    @Test
    void aRankWhoseBatchFailsMayTryTheStepAgain() {
        double[][] outcomes = new double[2][];
        for (int failures = 0; failures < 2; failures++) {
            int failingPass = failures == 0 ? -1 : 5;
            ThreadLocal<int[]> passes = ThreadLocal.withInitial(() -> new int[1]);
            IntFunction<Toy> toys = seed -> new Toy(
                    model -> {
                        Net.NOISY.definition.accept(model);
                        ((SequentialBlock) model.getBlock()).addSingleton(scores -> {
                            if (seed == 1
                                    && Thread.currentThread().getName().startsWith("rank-")
                                    && ++passes.get()[0] == failingPass) {
                                throw new UnsupportedOperationException("once");
                            }
                            return scores;
                        });
                    },
                    seed,
                    Toy.config(Toy.momentum()));
            outcomes[failures] = Job.train(2, toys, (comm, toy) -> {
                try (DataParallel parallel = toy.builder(comm).accumulate(3).build()) {
                    int failed = 0;
                    while (parallel.epoch() == 0) {
                        try {
                            parallel.trainStep(toy.data);
                        } catch (UnsupportedOperationException _) {
                            failed++;
                        }
                    }
                    assertEquals(failingPass > 0 && comm.rank() == 1 ? 1 : 0, failed);
                }
            });
        }
        assertArrayEquals(outcomes[0], outcomes[1]);
    }

    private static Optimizer adamW(float decay) {
        return Optimizer.adamW()
                .optLearningRateTracker(RATE)
                .optEpsilon(EPSILON)
                .optWeightDecays(decay)
                .build();
    }
}
