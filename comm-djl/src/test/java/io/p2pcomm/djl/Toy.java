package io.p2pcomm.djl;

import ai.djl.Model;
import ai.djl.engine.Engine;
import ai.djl.metric.Metrics;
import ai.djl.ndarray.NDArray;
import ai.djl.ndarray.NDList;
import ai.djl.ndarray.NDManager;
import ai.djl.ndarray.types.DataType;
import ai.djl.ndarray.types.Shape;
import ai.djl.nn.Block;
import ai.djl.nn.Parameter;
import ai.djl.training.DefaultTrainingConfig;
import ai.djl.training.EasyTrain;
import ai.djl.training.Trainer;
import ai.djl.training.dataset.ArrayDataset;
import ai.djl.training.dataset.Batch;
import ai.djl.training.dataset.RandomAccessDataset;
import ai.djl.training.evaluator.Accuracy;
import ai.djl.training.listener.TrainingListener;
import ai.djl.training.loss.Loss;
import ai.djl.training.optimizer.Optimizer;
import ai.djl.training.tracker.Tracker;
import ai.djl.translate.Batchifier;
import io.p2pcomm.LocalJob;
import io.p2pcomm.P2PComm;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Random;
import java.util.function.Consumer;
import java.util.stream.LongStream;

/** A small model with its trainer and data. It is a rank of a job, or trains as one process of plain DJL for comparison. */
final class Toy implements AutoCloseable {
    static final int EXAMPLES = 101;
    static final int FEATURES = 6;
    static final int CLASSES = 3;

    /** Leaves a last batch of two examples, and so none for a third rank. */
    static final int BATCH = 11;

    static final double ROUNDING = 2e-5;
    static final Tracker RATE = Tracker.fixed(0.01f);

    final Model model = Model.newInstance("toy");
    final Trainer trainer;
    final RandomAccessDataset data;

    private final float[][] features = new float[EXAMPLES][FEATURES];
    private final long[] labels = new long[EXAMPLES];

    Toy(Net net, int seed, TrainingListener... listeners) {
        this(net.definition, seed, config(momentum()).addTrainingListeners(listeners));
    }

    /** Equal seeds give equal weights. The data is always the same. */
    Toy(Consumer<Model> definition, int seed, DefaultTrainingConfig config) {
        Random random = new Random(1);
        for (int example = 0; example < EXAMPLES; example++) {
            labels[example] = random.nextInt(CLASSES);
            for (int feature = 0; feature < FEATURES; feature++) {
                features[example][feature] = (float) random.nextGaussian() + (feature == labels[example] ? 1 : 0);
            }
        }
        Engine.getInstance().setRandomSeed(seed);
        definition.accept(model);
        trainer = model.newTrainer(config);
        trainer.initialize(new Shape(2, FEATURES));
        trainer.setMetrics(new Metrics());
        data = data(EXAMPLES);
    }

    static DefaultTrainingConfig config(Optimizer optimizer) {
        return new DefaultTrainingConfig(Loss.softmaxCrossEntropyLoss("loss"))
                .optOptimizer(optimizer)
                .addEvaluator(new Accuracy("accuracy"));
    }

    static Optimizer momentum() {
        return Optimizer.sgd().setLearningRateTracker(RATE).optMomentum(0.9f).build();
    }

    DataParallel.Builder builder(P2PComm comm) {
        return DataParallel.builder(comm, trainer).batchSize(BATCH).bucketBytes(300);
    }

    /** Returns the first examples, which plain DJL takes in order and in batches of 12. */
    RandomAccessDataset data(int examples) {
        NDManager manager = trainer.getManager();
        return new ArrayDataset.Builder()
                .setData(manager.create(Arrays.copyOf(features, examples)).toType(model.getDataType(), false))
                .optLabels(manager.create(Arrays.copyOf(labels, examples)))
                .setSampling(12, false)
                .build();
    }

    Batch batch(List<Long> examples) {
        NDManager scope = trainer.getManager().newSubManager();
        NDList rows = new NDList(scope.create(
                        examples.stream().map(each -> features[each.intValue()]).toArray(float[][]::new))
                .toType(model.getDataType(), false));
        NDList classes = new NDList(scope.create(
                examples.stream().mapToLong(each -> labels[each.intValue()]).toArray()));
        return new Batch(scope, rows, classes, examples.size(), Batchifier.STACK, Batchifier.STACK, 0, 1);
    }

    static List<Long> range(long first, int count) {
        return LongStream.range(first, first + count).boxed().toList();
    }

    /** Returns the examples of an epoch in the order in which a job takes them. */
    List<Long> order(int epoch, int examples) {
        List<Long> order = new ArrayList<>();
        LocalJob.run(
                1,
                LocalJob.Network.IN_MEMORY,
                alone -> DistributedSampler.shuffled(alone, 1, 0)
                        .resumeAt(epoch, 0)
                        .sample(data(examples))
                        .forEachRemaining(order::addAll));
        return order;
    }

    /** Trains by plain DJL on these examples, in batches of one size but for the last. */
    void trainAlone(List<Long> examples, int batchSize, double maxNorm) {
        for (int start = 0; start < examples.size(); start += batchSize) {
            try (Batch batch = batch(examples.subList(start, Math.min(examples.size(), start + batchSize)))) {
                // Or a garbage collection could spoil the gradients that a job is compared with.
                new TensorMemory(model.getNDManager()).keepDuring(() -> EasyTrain.trainBatch(trainer, batch));
            }
            if (maxNorm < Double.POSITIVE_INFINITY) {
                clip(maxNorm);
            }
            trainer.step();
        }
    }

    void trainAlone(int epoch) {
        trainAlone(order(epoch, EXAMPLES), BATCH, Double.POSITIVE_INFINITY);
    }

    /** The second name of the tied TorchScript model's weight is left out. */
    private void clip(double maxNorm) {
        List<NDArray> gradients = model.getBlock().getParameters().values().stream()
                .distinct()
                .filter(each -> each.requiresGradient() && !each.getName().equals("2.weight"))
                .map(each -> each.getArray().getGradient())
                .toList();
        double norm = Math.sqrt(gradients.stream()
                .mapToDouble(each -> each.square().sum().getFloat())
                .sum());
        gradients.forEach(each -> each.muli(Math.min(1, maxNorm / norm)));
    }

    Block layer(int index) {
        return model.getBlock().getChildren().valueAt(index);
    }

    double[] weights() {
        return model.getBlock().getParameters().values().stream()
                .map(Parameter::getArray)
                .flatMapToDouble(each ->
                        Arrays.stream(each.toType(DataType.FLOAT64, true).toDoubleArray()))
                .toArray();
    }

    @Override
    public void close() {
        try (model) {
            trainer.close();
        }
    }
}
