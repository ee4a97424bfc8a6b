package io.p2pcomm.examples.djl;

import ai.djl.Device;
import ai.djl.Model;
import ai.djl.engine.Engine;
import ai.djl.ndarray.types.Shape;
import ai.djl.nn.Activation;
import ai.djl.nn.SequentialBlock;
import ai.djl.nn.core.Linear;
import ai.djl.training.DefaultTrainingConfig;
import ai.djl.training.Trainer;
import ai.djl.training.evaluator.Accuracy;
import ai.djl.training.loss.Loss;
import ai.djl.training.tracker.Tracker;
import ai.djl.translate.TranslateException;
import io.p2pcomm.P2PComm;
import io.p2pcomm.djl.DataParallel;
import io.p2pcomm.djl.StepRule;
import java.io.IOException;
import java.nio.file.Path;
import java.util.Locale;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * Trains a classifier on Fashion-MNIST, with each batch divided among the ranks.
 *
 * <pre>scripts/p2pcomm launch -n 2 examples/djl/target/fashion-mnist.jar FOLDER [EPOCHS]</pre>
 */
public final class FashionMnistTraining {
    private static final int BATCH = 120;
    private static final int HIDDEN = 128;

    private FashionMnistTraining() {}

    public static void main(String[] args) throws IOException, TranslateException {
        if (args.length < 1 || args.length > 2 || (args.length == 2 && !args[1].matches("[1-9][0-9]{0,3}"))) {
            System.err.println("usage: fashion-mnist.jar FOLDER [EPOCHS, from 1 to 9999]");
            System.exit(2);
        }
        Images training = new Images(Path.of(args[0]), "train");
        Images test = new Images(Path.of(args[0]), "t10k");
        try (P2PComm comm = P2PComm.fromEnvironment()) {
            Engines.start(comm);
            Engine.getInstance().setRandomSeed(comm.rank());
            Device device = DataParallel.device(comm);
            try (Model model = Model.newInstance("fashion-mnist", device)) {
                model.setBlock(new SequentialBlock()
                        .add(Linear.builder().setUnits(HIDDEN).build())
                        .add(Activation.geluBlock())
                        .add(Linear.builder().setUnits(Images.CLASSES).build()));
                DefaultTrainingConfig config = new DefaultTrainingConfig(Loss.softmaxCrossEntropyLoss("loss"))
                        .optDevices(new Device[] {device})
                        .addEvaluator(new Accuracy("accuracy"));
                try (Trainer trainer = model.newTrainer(config)) {
                    trainer.initialize(new Shape(1, Images.PIXELS));
                    train(comm, trainer, training, test, args.length == 2 ? Integer.parseInt(args[1]) : 3);
                }
            }
        }
    }

    private static void train(P2PComm comm, Trainer trainer, Images training, Images test, int epochs)
            throws IOException, TranslateException {
        long steps = epochs * Math.ceilDiv(training.size(), BATCH);
        Tracker learningRate = step -> 0.05f * (1 - (float) step / steps);
        try (DataParallel parallel = DataParallel.builder(comm, trainer)
                .batchSize(BATCH)
                .optimizer(StepRule.sgd(learningRate, 0.9f))
                .build()) {
            while (parallel.epoch() < epochs) {
                long begin = System.nanoTime();
                Map<String, Double> metrics = parallel.trainEpoch(training);
                report(
                        comm,
                        "epoch %d took %.2f s, with a loss of %.3f",
                        parallel.epoch(),
                        (System.nanoTime() - begin) / 1e9,
                        metrics.get("loss"));
            }
            Weights.requireIdentical(comm, trainer);
            report(comm, "all %d ranks have identical weights", comm.worldSize());
            report(comm, "test accuracy %.2f%%", 100 * parallel.evaluate(test).getOrDefault("accuracy", Double.NaN));
        }
    }

    @SuppressWarnings("AnnotateFormatMethod") // The annotation would be a dependency.
    private static void report(P2PComm comm, String format, @Nullable Object... values) {
        if (comm.rank() == 0) {
            System.out.println(String.format(Locale.ROOT, format, values));
        }
    }
}
