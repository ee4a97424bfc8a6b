package io.p2pcomm.djl;

import ai.djl.Model;
import ai.djl.ndarray.NDList;
import ai.djl.ndarray.NDManager;
import ai.djl.ndarray.types.Shape;
import ai.djl.nn.Activation;
import ai.djl.nn.SequentialBlock;
import ai.djl.nn.core.Linear;
import ai.djl.training.DefaultTrainingConfig;
import ai.djl.training.Trainer;
import ai.djl.training.dataset.Batch;
import ai.djl.training.loss.Loss;
import ai.djl.training.optimizer.Optimizer;
import ai.djl.training.tracker.Tracker;
import ai.djl.translate.Batchifier;
import io.p2pcomm.P2PComm;
import java.util.Arrays;
import java.util.Locale;
import java.util.function.UnaryOperator;

/** Times a step of a model with 25 million weights. scripts/peers/ddp runs it beside the same model in PyTorch. */
public final class StepTiming {
    private static final int LAYERS = 24;
    private static final int WIDTH = 1024;
    private static final int RANK_BATCH = 32;
    private static final int STEPS = 15;
    private static final Tracker RATE = Tracker.fixed(1e-4f);

    private StepTiming() {}

    public static void main(String[] args) {
        System.setProperty("ai.djl.offline", "true");
        System.setProperty("OPT_OUT_TRACKING", "true");
        System.setProperty("ai.djl.pytorch.num_threads", "1");
        try (P2PComm comm = P2PComm.fromEnvironment()) {
            Optimizer sgd = Optimizer.sgd()
                    .setLearningRateTracker(RATE)
                    .optMomentum(0.9f)
                    .build();
            Optimizer adam = Optimizer.adam().optLearningRateTracker(RATE).build();
            time(comm, "SGD, DJL's optimiser", sgd, settings -> settings);
            time(comm, "SGD, StepRule", sgd, settings -> settings.optimizer(StepRule.sgd(RATE, 0.9f)));
            time(comm, "SGD, sharded", sgd, settings -> settings.shardedOptimizer(StepRule.sgd(RATE, 0.9f)));
            time(comm, "Adam, DJL's optimiser", adam, settings -> settings);
            time(comm, "Adam, StepRule", adam, settings -> settings.optimizer(StepRule.adam(RATE)));
            time(comm, "Adam, sharded", adam, settings -> settings.shardedOptimizer(StepRule.adam(RATE)));
            time(
                    comm,
                    "Adam, sharded, bfloat16",
                    adam,
                    settings -> settings.shardedOptimizer(StepRule.adam(RATE)).bfloat16());
        }
    }

    private static void time(
            P2PComm comm, String what, Optimizer optimizer, UnaryOperator<DataParallel.Builder> settings) {
        SequentialBlock block = new SequentialBlock();
        for (int layer = 0; layer < LAYERS; layer++) {
            block.add(Linear.builder().setUnits(WIDTH).build()).add(Activation.tanhBlock());
        }
        try (Model model = Model.newInstance("timed")) {
            model.setBlock(block);
            try (Trainer trainer = model.newTrainer(new DefaultTrainingConfig(Loss.l2Loss()).optOptimizer(optimizer))) {
                trainer.initialize(new Shape(1, WIDTH));
                try (DataParallel parallel =
                        settings.apply(DataParallel.builder(comm, trainer)).build()) {
                    timeSteps(comm, what, trainer, parallel);
                }
            }
        }
    }

    /** The first half warms up. */
    private static void timeSteps(P2PComm comm, String what, Trainer trainer, DataParallel parallel) {
        double[] whole = new double[STEPS];
        double[] computing = new double[STEPS];
        for (int step = 0; step < 2 * STEPS; step++) {
            NDManager scope = trainer.getManager().newSubManager();
            NDList rows = new NDList(scope.randomNormal(new Shape(RANK_BATCH, WIDTH)));
            NDList targets = new NDList(scope.randomNormal(new Shape(RANK_BATCH, WIDTH)));
            try (Batch batch = new Batch(scope, rows, targets, RANK_BATCH, Batchifier.STACK, Batchifier.STACK, 0, 0)) {
                long begin = System.nanoTime();
                parallel.backward(batch);
                computing[step % STEPS] = (System.nanoTime() - begin) / 1e6;
                parallel.step();
                whole[step % STEPS] = (System.nanoTime() - begin) / 1e6;
            }
        }
        Arrays.sort(whole);
        Arrays.sort(computing);
        if (comm.rank() == 0) {
            System.out.printf(
                    Locale.ROOT,
                    "comm-djl, %s: %.0f ms, %.0f of them forward and backward%n",
                    what,
                    whole[STEPS / 2],
                    computing[STEPS / 2]);
        }
    }
}
