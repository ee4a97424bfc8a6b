package io.p2pcomm.djl;

import ai.djl.ndarray.NDArray;
import ai.djl.ndarray.NDList;
import ai.djl.ndarray.NDManager;
import ai.djl.ndarray.index.NDIndex;
import ai.djl.nn.Parameter;
import ai.djl.training.Trainer;
import ai.djl.training.dataset.Batch;
import java.util.List;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * This rank's work towards the next step. Its gradients are the sum over its examples, divided by about as many examples as the
 * whole job has in the step. So they are never larger than a mean, and the ranks' gradients add up to the job's mean.
 * A loss that is a sum is not divided, as in one process.
 */
final class Accumulation {
    /** A batch that has been through the model. */
    record Outcome(Batch batch, NDList labels, NDList predictions, Figures figures) {}

    final Statistics statistics;
    final ScriptedState scripted;

    private final Replica replica;
    private final Trainer trainer;
    private final long seed;
    private Figures figures;
    private int batches;

    /** What the summed gradient has been divided by. */
    private long divisor;

    /** As they were at the last step, for work that is discarded. */
    private double @Nullable [] statisticsBefore;

    private @Nullable RuntimeException refusal;

    Accumulation(Replica replica, long seed) {
        this.replica = replica;
        this.trainer = replica.trainer;
        this.seed = seed;
        this.figures = Figures.none(replica.evaluators);
        this.statistics = new Statistics(replica);
        this.scripted = new ScriptedState(trainer.getModel().getBlock());
    }

    Figures figures() {
        return figures;
    }

    /** Returns why this rank's work must not be stepped on, if there is a reason. */
    @Nullable
    RuntimeException refusal() {
        return refusal;
    }

    /** {@code expected} is the number of examples that the job is likely to have in this step. */
    Outcome add(Batch batch, long expected, int rank) {
        NDList data = batch.getData().toDevice(replica.device(), false);
        NDList labels = batch.getLabels().toDevice(replica.device(), false);
        if (statisticsBefore == null) {
            statisticsBefore = statistics.read();
        }
        refuseHiddenState(data, labels);
        long examples = figures.examples() + batch.getSize();
        if (figures.examples() == 0) {
            divisor = Math.max(1, Math.max(expected, examples));
        } else if (examples > divisor) {
            divideBy(2 * examples);
        }
        NDList predictions =
                EngineTurn.seeded(replica, () -> backward(data, labels, batch.getSize()), seed, rank, batches++);
        Figures added = Figures.of(replica, labels, predictions, batch.getSize());
        figures = figures.plus(added);
        return new Outcome(batch, labels, predictions, added);
    }

    private NDList backward(NDList data, NDList labels, int examples) {
        NDList predictions = new NDList();
        EngineTurn.collecting(replica, collector -> {
            predictions.addAll(trainer.forward(data, labels));
            replica.loss.examine(labels, predictions, examples);
            NDArray loss = trainer.getLoss().evaluate(labels, predictions);
            collector.backward(replica.loss.sums() ? loss : loss.mul((double) examples / divisor));
        });
        return predictions;
    }

    private void refuseHiddenState(NDList data, NDList labels) {
        if (scripted.isChangedBy(
                () -> tryOut(data, trainer::evaluate),
                () -> tryOut(data, copy -> EngineTurn.collecting(replica, _ -> trainer.forward(copy, labels))),
                replica.progress)) {
            refusal = new IllegalStateException("a TorchScript module changes its buffers as it trains, as batch"
                    + " normalisation does with its running statistics, and DJL gives no way to average or save them."
                    + " Trace those layers in evaluation mode, give them track_running_stats=False, or build them of"
                    + " DJL's blocks");
        }
    }

    /** Runs the model on a copy of some data, and takes back what that does to the statistics that DJL shows. */
    private void tryOut(NDList data, Consumer<NDList> model) {
        double[] before = statistics.read();
        try (NDManager scope = replica.newScope()) {
            NDList copy = new NDList(data.stream().map(NDArray::duplicate).toList());
            copy.attach(scope);
            model.accept(copy);
        }
        statistics.write(before);
    }

    /** Makes the gradients this rank's part of the mean over so many examples. */
    void divideBy(long examples) {
        if (figures.examples() > 0 && examples != divisor && !replica.loss.sums()) {
            double factor = (double) divisor / examples;
            forEachGradient(replica.distinctTrained(), gradient -> gradient.muli(factor));
        }
        divisor = examples;
    }

    /** Begins anew after a step, which has cleared the gradients. */
    void reset() {
        figures = Figures.none(replica.evaluators);
        batches = 0;
        statisticsBefore = null;
        refusal = null;
    }

    /** Takes back all since the last step. */
    void discard() {
        if (statisticsBefore != null) {
            statistics.write(statisticsBefore);
        }
        // By assignment, as arithmetic would keep a NaN.
        forEachGradient(replica.at(replica.trained()), gradient -> gradient.set(new NDIndex("..."), 0));
        reset();
    }

    void forEachGradient(List<Parameter> parameters, Consumer<NDArray> action) {
        try (NDManager scope = replica.newScope()) {
            for (Parameter parameter : parameters) {
                NDArray gradient = parameter.getArray().getGradient();
                gradient.attach(scope);
                action.accept(gradient);
            }
        }
    }
}
