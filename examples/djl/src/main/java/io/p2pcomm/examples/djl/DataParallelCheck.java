package io.p2pcomm.examples.djl;

import ai.djl.Model;
import ai.djl.ndarray.NDArray;
import ai.djl.ndarray.NDList;
import ai.djl.ndarray.NDManager;
import ai.djl.ndarray.types.DataType;
import ai.djl.ndarray.types.Shape;
import ai.djl.nn.AbstractBlock;
import ai.djl.nn.Parameter;
import ai.djl.training.DefaultTrainingConfig;
import ai.djl.training.GradientCollector;
import ai.djl.training.ParameterStore;
import ai.djl.training.Trainer;
import ai.djl.training.loss.Loss;
import ai.djl.util.PairList;
import io.p2pcomm.P2PComm;
import java.lang.foreign.MemorySegment;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.stream.IntStream;

/** Checks the adapter on two ranks or more, and throws on a miss. Its argument is the folder of Fashion-MNIST. */
public final class DataParallelCheck {
    private static final int STEPS = 50;

    /** About a hundred roundings of a weight near 1. */
    private static final double TOLERANCE = 1e-5;

    private DataParallelCheck() {}

    public static void main(String[] args) {
        Images images = new Images(Path.of(args[0]), "train");
        try (P2PComm comm = P2PComm.fromEnvironment()) {
            require(comm.worldSize() > 1, "this check needs several ranks");
            Engines.start(comm);
            matchesOneProcess(comm, images);
            handlesAwkwardParameters(comm);
        }
    }

    private static void matchesOneProcess(P2PComm comm, Images images) {
        FashionMnistTraining job = new FashionMnistTraining(comm, images);
        List<Integer> order = images.shuffled(1);
        int schedule = job.stepsPerEpoch();
        try (DataParallel parallel = new DataParallel(comm, FashionMnistTraining.BUCKET_BYTES);
                Learner replica = new Learner(comm.rank(), schedule, parallel);
                Learner alone = new Learner(0, schedule)) {
            parallel.start(replica.trainer());
            float[] initial = replica.weights();
            double worst = 0;
            for (int step = 0; step < STEPS; step++) {
                replica.step(images, job.share(job.batch(order, step)));
                alone.step(images, job.batch(order, step));
                worst = Math.max(worst, distance(replica.weights(), alone.weights()));
            }
            double moved = distance(initial, replica.weights());
            require(worst < TOLERANCE, "a weight differs from one process's by " + worst);
            require(moved > 1000 * TOLERANCE, "training moved no weight by more than " + moved);
            FashionMnistTraining.requireIdentical(comm, replica.weights());
            if (comm.rank() == 0) {
                System.out.printf(
                        "%d steps match one process within %.1e, while weights moved by up to %.2f%n",
                        STEPS, worst, moved);
            }
        }
    }

    private static void handlesAwkwardParameters(P2PComm comm) {
        try (Model model = Model.newInstance("awkward")) {
            NDManager manager = model.getNDManager();
            NDArray transposed = pattern(manager, comm.rank() + 1).reshape(2, 3).transpose();
            NDArray doubles = pattern(manager, comm.rank() + 1).toType(DataType.FLOAT64, false);
            NDArray usedByOneRank = pattern(manager, comm.rank() + 1);
            NDArray scalar = manager.create(comm.rank() + 1f);
            NDArray frozen = pattern(manager, comm.rank() + 1);
            List.of(transposed, doubles, usedByOneRank, scalar).forEach(array -> array.setRequiresGradient(true));
            model.setBlock(new Holder(List.of(transposed, doubles, usedByOneRank, scalar, frozen)));

            try (Trainer trainer = model.newTrainer(new DefaultTrainingConfig(Loss.l2Loss()));
                    DataParallel parallel = new DataParallel(comm, 32)) {
                parallel.start(trainer);
                NDArray ramp = pattern(manager, 1);
                NDArray transposedRamp = ramp.reshape(2, 3).transpose();
                requireClose("transposed weights", transposed, transposedRamp);
                requireClose("frozen weights", frozen, ramp);

                // The gradient of w * w * k / 2 is k * w, and every w is now rank 0's.
                try (GradientCollector collector = trainer.newGradientCollector()) {
                    for (NDArray array : List.of(transposed, doubles, scalar)) {
                        collector.backward(array.square().mul((comm.rank() + 1) / 2f));
                    }
                    if (comm.rank() == 0) {
                        collector.backward(usedByOneRank.square().div(2));
                    }
                }
                require(isCopied(transposed.getGradient()), "the transposed gradient no longer tests a copy");
                parallel.averageGradients(trainer);

                float meanFactor = (comm.worldSize() + 1) / 2f;
                requireClose("transposed gradient", transposed.getGradient(), transposedRamp.mul(meanFactor));
                requireClose("float64 gradient", doubles.getGradient(), ramp.mul(meanFactor));
                requireClose("scalar gradient", scalar.getGradient(), manager.create(meanFactor));
                requireClose("one rank's gradient", usedByOneRank.getGradient(), ramp.div(comm.worldSize()));
            }
        }
        if (comm.rank() == 0) {
            System.out.println("non-contiguous, float64, scalar, frozen and unused parameters are right");
        }
    }

    private static NDArray pattern(NDManager manager, int factor) {
        return manager.arange(1f, 7f).mul(factor);
    }

    private static boolean isCopied(NDArray array) {
        MemorySegment first = MemorySegment.ofBuffer(array.toByteBuffer(true));
        MemorySegment second = MemorySegment.ofBuffer(array.toByteBuffer(true));
        return first.address() != second.address();
    }

    private static void requireClose(String what, NDArray actual, NDArray expected) {
        float[] values = actual.toType(DataType.FLOAT32, false).toFloatArray();
        require(
                distance(values, expected.toFloatArray()) < TOLERANCE,
                what + ": " + Arrays.toString(values) + " instead of " + Arrays.toString(expected.toFloatArray()));
    }

    private static double distance(float[] a, float[] b) {
        return IntStream.range(0, a.length)
                .mapToDouble(i -> Math.abs(a[i] - b[i]))
                .max()
                .orElseThrow();
    }

    private static void require(boolean condition, String miss) {
        if (!condition) {
            throw new IllegalStateException(miss);
        }
    }

    /** A block that only owns the given arrays. */
    private static final class Holder extends AbstractBlock {
        Holder(List<NDArray> arrays) {
            for (NDArray array : arrays) {
                addParameter(Parameter.builder()
                        .setName("array" + parameters.size())
                        .setType(Parameter.Type.OTHER)
                        .optRequiresGrad(array.hasGradient())
                        .optArray(array)
                        .build());
            }
        }

        @Override
        protected NDList forwardInternal(
                ParameterStore store, NDList inputs, boolean training, PairList<String, Object> options) {
            return inputs;
        }

        @Override
        public Shape[] getOutputShapes(Shape[] inputShapes) {
            return inputShapes;
        }
    }
}
