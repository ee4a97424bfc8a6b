package io.p2pcomm.examples.djl;

import ai.djl.Model;
import ai.djl.engine.Engine;
import ai.djl.ndarray.NDArray;
import ai.djl.ndarray.NDList;
import ai.djl.ndarray.NDManager;
import ai.djl.ndarray.types.DataType;
import ai.djl.ndarray.types.Shape;
import ai.djl.nn.AbstractBlock;
import ai.djl.nn.Activation;
import ai.djl.nn.Parameter;
import ai.djl.nn.SequentialBlock;
import ai.djl.nn.core.Linear;
import ai.djl.nn.norm.BatchNorm;
import ai.djl.training.DefaultTrainingConfig;
import ai.djl.training.GradientCollector;
import ai.djl.training.ParameterStore;
import ai.djl.training.Trainer;
import ai.djl.training.dataset.ArrayDataset;
import ai.djl.training.dataset.Batch;
import ai.djl.training.dataset.RandomAccessDataset;
import ai.djl.training.evaluator.Accuracy;
import ai.djl.training.loss.Loss;
import ai.djl.training.optimizer.Optimizer;
import ai.djl.translate.Batchifier;
import ai.djl.util.PairList;
import io.p2pcomm.LocalJob;
import io.p2pcomm.djl.DistributedSampler;
import java.util.List;
import java.util.Random;
import java.util.stream.IntStream;

/** A small model with its data, for the checks. It can also train as one process of plain DJL, which is their reference. */
final class Toy implements AutoCloseable {
    static final int EXAMPLES = 101;

    private static final int FEATURES = 6;
    private static final int CLASSES = 3;

    final Trainer trainer;
    final RandomAccessDataset data;

    private final Model model = Model.newInstance("toy");
    private final float[][] features = new float[EXAMPLES][FEATURES];
    private final long[] labels = new long[EXAMPLES];

    /** Equal seeds give equal weights. The data is always the same. */
    Toy(int seed, Optimizer optimizer, boolean normalised) {
        Random random = new Random(1);
        for (int example = 0; example < EXAMPLES; example++) {
            labels[example] = random.nextInt(CLASSES);
            for (int feature = 0; feature < FEATURES; feature++) {
                features[example][feature] = (float) random.nextGaussian() + (feature == labels[example] ? 1 : 0);
            }
        }
        Engine.getInstance().setRandomSeed(seed);
        SequentialBlock block = new SequentialBlock()
                .add(new RareBranch(model.getNDManager()))
                .add(Linear.builder().setUnits(17).build());
        if (normalised) {
            block.add(BatchNorm.builder().build());
        }
        model.setBlock(block.add(Activation.tanhBlock())
                .add(Linear.builder().setUnits(CLASSES).build()));
        trainer = model.newTrainer(new DefaultTrainingConfig(Loss.softmaxCrossEntropyLoss("loss"))
                .optOptimizer(optimizer)
                .addEvaluator(new Accuracy("accuracy")));
        trainer.initialize(new Shape(1, FEATURES));
        NDManager manager = trainer.getManager();
        data = new ArrayDataset.Builder()
                .setData(manager.create(features))
                .optLabels(manager.create(labels))
                .setSampling(1, false)
                .build();
    }

    Batch batch(List<Long> examples) {
        NDManager scope = trainer.getManager().newSubManager();
        NDList rows = new NDList(scope.create(
                examples.stream().map(each -> features[each.intValue()]).toArray(float[][]::new)));
        NDList classes = new NDList(scope.create(
                examples.stream().mapToLong(each -> labels[each.intValue()]).toArray()));
        return new Batch(scope, rows, classes, examples.size(), Batchifier.STACK, Batchifier.STACK, 0, 0);
    }

    /** Steps by the trainer's optimiser, and returns the loss before. */
    double stepAlone(List<Long> examples, double maxNorm) {
        double loss;
        try (Batch batch = batch(examples);
                GradientCollector collector = trainer.newGradientCollector()) {
            NDArray mean = trainer.getLoss().evaluate(batch.getLabels(), trainer.forward(batch.getData()));
            collector.backward(mean);
            loss = mean.getFloat();
        }
        List<NDArray> gradients = model.getBlock().getParameters().values().stream()
                .filter(Parameter::requiresGradient)
                .map(each -> each.getArray().getGradient())
                .toList();
        double norm = Math.sqrt(gradients.stream()
                .mapToDouble(each -> each.square().sum().getFloat())
                .sum());
        gradients.forEach(each -> each.muli(Math.min(1, maxNorm / norm)));
        trainer.step();
        return loss;
    }

    /** Trains as one process on the batches that a job would have. */
    void trainAlone(int epochs, int batchSize, double maxNorm) {
        LocalJob.run(1, LocalJob.Network.IN_MEMORY, alone -> {
            DistributedSampler sampler = DistributedSampler.shuffled(alone, batchSize, 0);
            for (int epoch = 0; epoch < epochs; epoch++) {
                sampler.sample(data).forEachRemaining(examples -> stepAlone(examples, maxNorm));
            }
        });
    }

    /** Throws unless the weights are the reference's, and returns the largest difference. */
    double requireLike(Toy reference, double tolerance, String what) {
        float[] own = Weights.of(trainer);
        float[] expected = Weights.of(reference.trainer);
        double worst = IntStream.range(0, own.length)
                .mapToDouble(i -> Math.abs(own[i] - expected[i]))
                .max()
                .orElseThrow();
        if (!(worst <= tolerance)) {
            throw new IllegalStateException(what + ": a weight differs from one process's by " + worst);
        }
        return worst;
    }

    @Override
    public void close() {
        trainer.close();
        model.close();
    }

    /** Changes only the few examples whose last feature is large, so that many batches give it no gradient. Its weights have gaps. */
    private static final class RareBranch extends AbstractBlock {
        private final Parameter mixing;

        RareBranch(NDManager manager) {
            NDArray transposed = manager.randomNormal(new Shape(FEATURES, FEATURES))
                    .transpose()
                    .stopGradient();
            mixing = addParameter(Parameter.builder()
                    .setName("mixing")
                    .setType(Parameter.Type.WEIGHT)
                    .optArray(transposed)
                    .build());
        }

        @Override
        protected NDList forwardInternal(
                ParameterStore store, NDList inputs, boolean training, PairList<String, Object> options) {
            NDArray rows = inputs.singletonOrThrow();
            NDArray rare = rows.get(":, -1:").gt(1.5).toType(DataType.FLOAT32, false);
            return rare.sum().getFloat() == 0
                    ? inputs
                    : new NDList(rows.add(rows.matMul(store.getValue(mixing, rows.getDevice(), training))
                            .mul(rare)));
        }

        @Override
        public Shape[] getOutputShapes(Shape[] inputShapes) {
            return inputShapes;
        }
    }
}
