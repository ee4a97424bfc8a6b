package io.p2pcomm.djl;

import ai.djl.engine.Engine;
import ai.djl.ndarray.NDList;
import ai.djl.ndarray.NDManager;
import ai.djl.training.GradientCollector;
import ai.djl.training.Trainer;
import ai.djl.training.dataset.Batch;
import ai.djl.training.dataset.RandomAccessDataset;
import ai.djl.training.listener.TrainingListener;
import ai.djl.translate.TranslateException;
import io.p2pcomm.DataType;
import io.p2pcomm.P2PComm;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Path;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import java.util.concurrent.atomic.AtomicBoolean;
import org.jspecify.annotations.Nullable;

/**
 * Makes each rank's {@link Trainer} one replica of a data-parallel job. A step is what one process would take on all ranks'
 * examples together, given a loss that is a mean over its batch; only batch normalisation goes by each rank's own.
 *
 * <pre>{@code
 * try (DataParallel parallel = DataParallel.builder(comm, trainer).batchSize(256).build()) {
 *     while (parallel.epoch() < 10) {
 *         parallel.trainEpoch(training);
 *         System.out.println(parallel.evaluate(validation));
 *     }
 * }
 * }</pre>
 *
 * <p>Every rank has to call the methods that say they are collectives. Not thread-safe.
 */
public final class DataParallel implements AutoCloseable {
    private final Builder settings;
    private final Trainer trainer;
    private final Replica replica;
    private final Metrics trainingMetrics;
    private P2PComm comm;
    private Stepper stepper;
    private long examplesSinceStep;

    /** The rest of the epoch that {@link #trainStep} is in. */
    private @Nullable Pass pass;

    private record Pass(RandomAccessDataset dataset, NDManager scope, Iterator<Batch> batches, AtomicBoolean ended)
            implements AutoCloseable {
        /** Batches that an executor is fetching ahead are waited for, as they are made in the scope. */
        @Override
        public void close() {
            ended.set(true);
            try (scope) {
                while (batches.hasNext()) {
                    batches.next().close();
                }
            } catch (IllegalStateException _) {
                // A batch that nobody wants could not be loaded.
            }
        }
    }

    private DataParallel(Builder settings) {
        this.settings = settings;
        this.comm = settings.comm;
        this.trainer = settings.trainer;
        this.replica = new Replica(trainer, settings.bucketBytes);
        this.trainingMetrics = new Metrics(trainer.getEvaluators());
        if (settings.rule != null && replica.buckets.stream().anyMatch(bucket -> bucket.type() != DataType.FLOAT32)) {
            throw new IllegalArgumentException("a StepRule trains float32 weights only");
        }
        replica.createGradients();
        this.stepper = takeOver(comm, replica, settings, null);
    }

    /** Begins to set one up. The trainer has to be initialised, and on its model's device alone. */
    public static Builder builder(P2PComm comm, Trainer trainer) {
        return new Builder(comm, trainer);
    }

    /** Returns the device for this rank's model and trainer: its own GPU if DJL's engine has any, and otherwise the CPU. */
    public static ai.djl.Device device(P2PComm comm) {
        int gpus = Engine.getInstance().getGpuCount();
        if (gpus == 0) {
            return ai.djl.Device.cpu();
        }
        return ai.djl.Device.gpu(comm.device().isCuda() ? comm.device().ordinal() : comm.localRank() % gpus);
    }

    /** Trains on the rest of the epoch, and returns {@link #metrics}. A collective. */
    public Map<String, Double> trainEpoch(RandomAccessDataset dataset) throws IOException, TranslateException {
        for (int epoch = epoch(); epoch() == epoch; ) {
            trainStep(dataset);
        }
        return metrics();
    }

    /** Takes one step on the job's next batch, and goes on to the next epoch after the last. A collective. */
    public void trainStep(RandomAccessDataset dataset) throws IOException, TranslateException {
        Pass current = pass;
        if (current == null || !current.dataset.equals(dataset)) {
            endPass();
            current = begin(
                    dataset,
                    DistributedSampler.shuffled(comm, settings.batchSize, settings.seed)
                            .resumeAt(epoch(), replica.examplesDone));
            pass = current;
        }
        try {
            for (int i = 0; i < settings.accumulation && current.batches.hasNext(); i++) {
                try (Batch batch = current.batches.next()) {
                    backward(batch);
                }
            }
        } catch (RuntimeException thrown) {
            // So that another try begins with the same batch.
            discardWork();
            throw thrown;
        }
        if (!step() || replica.examplesDone >= dataset.size()) {
            endEpoch();
        }
    }

    private Pass begin(RandomAccessDataset dataset, DistributedSampler sampler) throws IOException, TranslateException {
        NDManager scope = replica.newScope();
        AtomicBoolean ended = new AtomicBoolean();
        Iterable<Batch> batches = dataset.getData(
                scope, sampler.until(ended::get), trainer.getExecutorService().orElse(null));
        return new Pass(dataset, scope, batches.iterator(), ended);
    }

    /** Adds a batch to this rank's gradients, for a loop of your own. Call it any number of times before a {@link #step}. */
    public void backward(Batch batch) {
        NDList labels = batch.getLabels().toDevice(trainer.getDevices()[0], false);
        NDList predictions;
        try (GradientCollector collector = trainer.newGradientCollector()) {
            predictions = trainer.forward(batch.getData().toDevice(trainer.getDevices()[0], false), labels);
            collector.backward(trainer.getLoss().evaluate(labels, predictions).mul(batch.getSize()));
        }
        examplesSinceStep += batch.getSize();
        trainingMetrics.add(labels, predictions, batch.getSize());
        TrainingListener.BatchData seen = new TrainingListener.BatchData(
                batch, Map.of(trainer.getDevices()[0], labels), Map.of(trainer.getDevices()[0], predictions));
        trainer.notifyListeners(listener -> listener.onTrainingBatch(trainer, seen));
    }

    /**
     * Updates the weights by all ranks' batches since the last step. A collective, which a rank that has run out of batches
     * goes on calling.
     *
     * @return false, with nothing changed, if no rank had a batch
     */
    public boolean step() {
        requireState();
        long examples = examplesSinceStep;
        examplesSinceStep = 0;
        return stepper.step(examples);
    }

    /** Counts an epoch as ended, and tells the trainer's listeners. Only a loop of your own calls it. */
    public void endEpoch() {
        endPass();
        replica.epoch++;
        replica.examplesDone = 0;
        trainer.notifyListeners(listener -> listener.onEpoch(trainer));
    }

    /** Returns the trainer's loss and evaluators by name, as means over all ranks' training since the last call. A collective. */
    public Map<String, Double> metrics() {
        return trainingMetrics.take(comm);
    }

    /** Returns the trainer's loss and evaluators by name, as means that count every example once. A collective. */
    public Map<String, Double> evaluate(RandomAccessDataset dataset) throws IOException, TranslateException {
        Metrics metrics = new Metrics(trainer.getEvaluators());
        try (Pass all = begin(dataset, DistributedSampler.inOrder(comm, settings.batchSize))) {
            while (all.batches.hasNext()) {
                try (Batch batch = all.batches.next()) {
                    NDList predictions = trainer.evaluate(batch.getData().toDevice(trainer.getDevices()[0], false));
                    metrics.add(
                            batch.getLabels().toDevice(trainer.getDevices()[0], false), predictions, batch.getSize());
                }
            }
        }
        return metrics.take(comm);
    }

    /** Returns how many epochs have ended. */
    public int epoch() {
        return replica.epoch;
    }

    /** Returns how many of this epoch's examples all ranks have trained on, as for {@link DistributedSampler#resumeAt}. */
    public long examplesDone() {
        return replica.examplesDone;
    }

    /** Returns how many steps have been taken. */
    public long steps() {
        return replica.steps;
    }

    /** Returns how much of the {@link StepRule}'s state this rank holds. */
    public long stateBytes() {
        return stepper.state == null ? 0 : stepper.state.bytes();
    }

    /**
     * Has rank 0 write the weights, the {@link StepRule}'s state and the place in the data. A collective.
     *
     * @throws UncheckedIOException on every rank, in which case an earlier file stays
     */
    public void save(Path file) {
        requireState();
        new Checkpoint(comm, replica, stepper.state, settings.seed, file).save();
    }

    /**
     * Goes back to what {@link #save} wrote, on any number of ranks. A collective.
     *
     * @throws UncheckedIOException on every rank, with nothing changed if the file is missing, damaged, or of another model or seed
     */
    public void load(Path file) {
        new Checkpoint(comm, replica, stepper.state, settings.seed, file).load(() -> stepper.intact = false);
        stepper.intact = true;
        discardWork();
    }

    /**
     * Goes on in the communicator that {@code shrink()} or {@code grow()} has given, from the state of the rank that has got
     * furthest. A collective, in which a newcomer takes part by {@link Builder#build}. Ask {@link #needsCheckpoint} afterwards.
     *
     * @throws IllegalStateException on every rank, if one is behind and there is no {@link StepRule} whose state could be sent
     */
    public void moveTo(P2PComm next) {
        discardWork();
        Stepper old = stepper;
        stepper = takeOver(next, replica, settings, old);
        comm = next;
        old.close();
    }

    /** Returns whether a shard of the state was lost with a rank, so that {@link #load} has to come next. All ranks agree. */
    public boolean needsCheckpoint() {
        return !stepper.intact;
    }

    private static Stepper takeOver(P2PComm comm, Replica replica, Builder settings, @Nullable Stepper old) {
        RuleState held = old != null && old.intact ? old.state : null;
        Handover handover = new Handover(
                comm, replica, settings.describe(), held == null ? null : held.shard, old == null || old.intact);
        if (settings.rule == null && handover.isAnyBehind()) {
            throw new IllegalStateException(
                    "a rank is behind, and DJL's optimisers keep their state private; train with a StepRule");
        }
        Stepper next = new Stepper(comm, replica, settings.rule, settings.sharded, settings.bfloat16, settings.maxNorm);
        try {
            if (old != null && handover.isBehind()) {
                old.intact = false;
            }
            handover.shareWeights(replica);
            next.intact = handover.shareState(replica.buckets, held, next.state);
            handover.sharePosition(replica);
            return next;
        } catch (RuntimeException | Error thrown) {
            next.close();
            throw thrown;
        }
    }

    private void requireState() {
        if (needsCheckpoint()) {
            throw new IllegalStateException(
                    "a part of the state was lost with a rank or in loading; call load() first");
        }
    }

    private void discardWork() {
        endPass();
        replica.clearGradients();
        trainingMetrics.clear();
        examplesSinceStep = 0;
    }

    private void endPass() {
        if (pass != null) {
            pass.close();
            pass = null;
        }
    }

    /** Frees what it holds, and leaves the trainer and the communicator open. */
    @Override
    public void close() {
        endPass();
        stepper.close();
    }

    /** The settings, which have to be the same on all ranks. It builds once. */
    public static final class Builder {
        private final P2PComm comm;
        private final Trainer trainer;
        private int batchSize = 64;
        private long seed;
        private int accumulation = 1;
        private long bucketBytes = 16 << 20;
        private boolean bfloat16;
        private double maxNorm = Double.POSITIVE_INFINITY;
        private @Nullable StepRule rule;
        private boolean sharded;
        private boolean built;

        private Builder(P2PComm comm, Trainer trainer) {
            this.comm = comm;
            this.trainer = trainer;
        }

        /** The examples in a batch, on all ranks together; 64 by default. */
        public Builder batchSize(int examples) {
            require(examples > 0, "the batch size has to be positive");
            batchSize = examples;
            return this;
        }

        /** Decides the order of the examples in every epoch; 0 by default. */
        public Builder seed(long seed) {
            requireUnbuilt();
            this.seed = seed;
            return this;
        }

        /** How many batches make one step; 1 by default. */
        public Builder accumulate(int batches) {
            require(batches > 0, "a step needs at least one batch");
            accumulation = batches;
            return this;
        }

        /** How much of the gradients travels as one message; 16 MiB by default. */
        public Builder bucketBytes(long bytes) {
            require(bytes > 0, "a bucket's size has to be positive");
            bucketBytes = bytes;
            return this;
        }

        /** Has gradients travel, and be summed, as bfloat16. */
        public Builder bfloat16() {
            requireUnbuilt();
            bfloat16 = true;
            return this;
        }

        /** Scales each step's gradient down to this norm, taken over all parameters, if it is longer. */
        public Builder clipNorm(double norm) {
            require(norm > 0, "the norm to clip at has to be positive");
            maxNorm = norm;
            return this;
        }

        /** Steps by this rule, and not by the trainer's optimiser. */
        public Builder optimizer(StepRule rule) {
            requireUnbuilt();
            this.rule = rule;
            this.sharded = false;
            return this;
        }

        /** As {@link #optimizer}, with each of n ranks keeping and updating 1/n of the state, as in ZeRO stage 1. */
        public Builder shardedOptimizer(StepRule rule) {
            optimizer(rule);
            sharded = true;
            return this;
        }

        /** Gives every rank the weights of rank 0; or a newcomer the state of its job, which is in {@link #moveTo}. A collective. */
        public DataParallel build() {
            ai.djl.Device device = trainer.getModel().getNDManager().getDevice();
            require(
                    List.of(trainer.getDevices()).equals(List.of(device)),
                    "a rank trains on its model's device alone, " + device + ", not on "
                            + List.of(trainer.getDevices()));
            built = true;
            return new DataParallel(this);
        }

        private void require(boolean holds, String otherwise) {
            requireUnbuilt();
            if (!holds) {
                throw new IllegalArgumentException(otherwise);
            }
        }

        private void requireUnbuilt() {
            if (built) {
                throw new IllegalStateException("this builder has been used");
            }
        }

        private String describe() {
            return "batches of " + batchSize + ", seed " + seed + ", " + accumulation + " to a step, buckets of "
                    + bucketBytes + " bytes, bfloat16 " + bfloat16 + ", norm " + maxNorm + ", rule " + rule
                    + ", sharded " + sharded;
        }
    }
}
