package io.p2pcomm.examples.djl;

import ai.djl.Device;
import ai.djl.Model;
import ai.djl.ndarray.types.Shape;
import ai.djl.nn.Parameter;
import ai.djl.training.DefaultTrainingConfig;
import ai.djl.training.Trainer;
import ai.djl.training.TrainingResult;
import ai.djl.training.evaluator.Accuracy;
import ai.djl.training.listener.EarlyStoppingListener;
import ai.djl.training.listener.TrainingListener;
import ai.djl.training.listener.TrainingListenerAdapter;
import ai.djl.training.loss.Loss;
import ai.djl.training.tracker.Tracker;
import ai.djl.translate.TranslateException;
import io.p2pcomm.P2PComm;
import io.p2pcomm.djl.DataParallel;
import io.p2pcomm.djl.StepRule;
import io.p2pcomm.djl.TrainingPlan;
import java.io.IOException;
import java.nio.file.Path;
import java.util.Locale;
import java.util.function.BooleanSupplier;
import org.jspecify.annotations.Nullable;

/**
 * Trains a classifier on Fashion-MNIST, while ranks may be lost and replaced. With an output folder, it keeps its checkpoint
 * there, resumes from that, and exports the model for {@link Classify}.
 *
 * <pre>scripts/p2pcomm launch -n 2 --replace 1 examples/djl/target/fashion-mnist.jar DATA [EPOCHS [OUTPUT]]</pre>
 */
public final class FashionMnistTraining {
    private static final int BATCH = 120;
    private static final int HELD_OUT = 6000;
    private static final int STEPS_PER_CHECKPOINT = 100;

    private FashionMnistTraining() {}

    public static void main(String[] args) throws IOException, TranslateException {
        if (args.length < 1 || args.length > 3 || (args.length > 1 && !args[1].matches("[1-9][0-9]{0,3}"))) {
            System.err.println("usage: fashion-mnist.jar DATA [EPOCHS, from 1 to 9999 [OUTPUT]]");
            System.exit(2);
        }
        // All that is slow comes before joining, so that a running job does not wait for its newcomer.
        Engines.start();
        Images all = Images.read(Path.of(args[0]), "train");
        Images test = Images.read(Path.of(args[0]), "t10k");
        Images training = all.range(HELD_OUT, (int) all.size());
        int epochs = args.length > 1 ? Integer.parseInt(args[1]) : 3;
        Path output = args.length > 2 ? Path.of(args[2]) : null;

        TrainingPlan plan = TrainingPlan.of(training, epochs).validatingOn(all.range(0, HELD_OUT));
        if (output != null) {
            plan = plan.savingTo(output.resolve("checkpoint"), STEPS_PER_CHECKPOINT);
        }
        StepRule rule = StepRule.adamW(Tracker.cosine()
                        .setBaseValue(5e-3f)
                        .optFinalValue(1e-4f)
                        .setMaxUpdates(epochs * Math.ceilDiv((int) training.size(), BATCH))
                        .build())
                .withWeightDecay(0.05f)
                .withoutDecayOn((_, parameter) -> parameter.getType() != Parameter.Type.WEIGHT);
        try (P2PComm comm = P2PComm.fromEnvironment()) {
            train(comm, plan, rule, test, output);
        }
    }

    private static void train(P2PComm comm, TrainingPlan plan, StepRule rule, Images test, @Nullable Path output)
            throws IOException, TranslateException {
        Device device = DataParallel.device(comm);
        EpochReport report = new EpochReport();
        DefaultTrainingConfig config = new DefaultTrainingConfig(Loss.softmaxCrossEntropyLoss("loss"))
                .optDevices(new Device[] {device})
                .addEvaluator(new Accuracy("accuracy"))
                .addTrainingListeners(TrainingListener.Defaults.basic())
                .addTrainingListeners(
                        report,
                        EarlyStoppingListener.builder().optEpochPatience(2).build());
        try (Model model = Model.newInstance(Network.NAME, device)) {
            model.setBlock(Network.create());
            try (Trainer trainer = model.newTrainer(config)) {
                trainer.initialize(new Shape(1, 1, Images.SIDE, Images.SIDE));
                try (DataParallel parallel = DataParallel.builder(comm, trainer)
                        .batchSize(BATCH)
                        .optimizer(rule)
                        .build()) {
                    // Rank 0 may be another process after a loss, so it is asked for each time.
                    report.speaks = () -> parallel.comm().rank() == 0;
                    parallel.fit(plan);
                    double accuracy = parallel.evaluate(test).getOrDefault("accuracy", Double.NaN);
                    if (report.speaks.getAsBoolean()) {
                        System.out.printf(
                                Locale.ROOT,
                                "%d ranks ended after epoch %d, with test accuracy %.2f%%%n",
                                parallel.comm().worldSize(),
                                parallel.epoch(),
                                100 * accuracy);
                        if (output != null) {
                            model.save(output, Network.NAME);
                        }
                    }
                }
            }
        }
    }

    /** A listener of the program's own runs on every rank, with the figures of the whole job. */
    private static final class EpochReport extends TrainingListenerAdapter {
        BooleanSupplier speaks = () -> false;

        @Override
        public void onEpoch(Trainer trainer) {
            if (speaks.getAsBoolean()) {
                TrainingResult result = trainer.getTrainingResult();
                System.out.printf(
                        Locale.ROOT,
                        "epoch %d: loss %.3f in training and %.3f in validation%n",
                        result.getEpoch(),
                        result.getTrainLoss(),
                        result.getValidateLoss());
            }
        }
    }
}
