package io.p2pcomm.examples.djl;

import ai.djl.Model;
import ai.djl.engine.Engine;
import ai.djl.ndarray.NDList;
import ai.djl.ndarray.NDManager;
import ai.djl.ndarray.types.Shape;
import ai.djl.nn.Activation;
import ai.djl.nn.Parameter;
import ai.djl.nn.SequentialBlock;
import ai.djl.nn.core.Linear;
import ai.djl.training.DefaultTrainingConfig;
import ai.djl.training.EasyTrain;
import ai.djl.training.Trainer;
import ai.djl.training.dataset.Batch;
import ai.djl.training.listener.TrainingListener;
import ai.djl.training.loss.Loss;
import ai.djl.training.optimizer.Optimizer;
import ai.djl.training.tracker.Tracker;
import ai.djl.translate.Batchifier;
import java.nio.FloatBuffer;
import java.util.List;

/** A small classifier and its trainer. This is plain DJL, and knows nothing of other ranks. */
final class Learner implements AutoCloseable {
    private static final int HIDDEN = 128;

    private final Model model;
    private final Trainer trainer;

    /** The learning rate falls to zero over {@code steps}. */
    Learner(int seed, int steps, TrainingListener... listeners) {
        Engine.getInstance().setRandomSeed(seed);
        model = Model.newInstance("fashion-mnist");
        model.setBlock(new SequentialBlock()
                .add(Linear.builder().setUnits(HIDDEN).build())
                .add(Activation.geluBlock())
                .add(Linear.builder().setUnits(Images.CLASSES).build()));
        Tracker learningRate = step -> 0.05f * (1 - (float) step / steps);
        trainer = model.newTrainer(new DefaultTrainingConfig(Loss.softmaxCrossEntropyLoss())
                .optOptimizer(Optimizer.sgd()
                        .setLearningRateTracker(learningRate)
                        .optMomentum(0.9f)
                        .build())
                .addTrainingListeners(listeners));
        trainer.initialize(new Shape(1, Images.PIXELS));
    }

    Trainer trainer() {
        return trainer;
    }

    void step(Images images, List<Integer> indices) {
        NDManager scope = trainer.getManager().newSubManager();
        NDList pixels = new NDList(images.pixels(scope, indices));
        NDList labels = new NDList(images.labels(scope, indices));
        try (Batch batch = new Batch(scope, pixels, labels, indices.size(), Batchifier.STACK, Batchifier.STACK, 0, 0)) {
            EasyTrain.trainBatch(trainer, batch);
            trainer.step();
        }
    }

    long[] predict(Images images, List<Integer> indices) {
        try (NDManager scope = trainer.getManager().newSubManager()) {
            return trainer.evaluate(new NDList(images.pixels(scope, indices)))
                    .singletonOrThrow()
                    .argMax(1)
                    .toLongArray();
        }
    }

    /** Returns a copy of all parameters, end to end. */
    float[] weights() {
        List<Parameter> parameters = model.getBlock().getParameters().values();
        FloatBuffer all = FloatBuffer.allocate(Math.toIntExact(
                parameters.stream().mapToLong(each -> each.getArray().size()).sum()));
        parameters.forEach(each -> all.put(each.getArray().toFloatArray()));
        return all.array();
    }

    @Override
    public void close() {
        trainer.close();
        model.close();
    }
}
