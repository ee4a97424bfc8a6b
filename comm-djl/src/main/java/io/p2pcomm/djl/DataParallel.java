package io.p2pcomm.djl;

import ai.djl.engine.Engine;
import ai.djl.training.Trainer;
import ai.djl.training.dataset.Batch;
import ai.djl.training.dataset.RandomAccessDataset;
import ai.djl.training.listener.EarlyStoppingListener.EarlyStoppedException;
import ai.djl.translate.TranslateException;
import io.p2pcomm.P2PComm;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Path;
import java.util.BitSet;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/**
 * Makes each rank's {@link Trainer} one replica of a data-parallel job. A step is what one process would take on all ranks'
 * examples together, given a loss that is a mean or a sum over its examples. Only batch normalisation goes by each rank's own examples,
 * and random draws have other values. What cannot be done so is refused, on every rank.
 *
 * <pre>{@code
 * try (DataParallel parallel = DataParallel.builder(comm, trainer).batchSize(256).optimizer(StepRule.adamW(rate)).build()) {
 *     parallel.fit(TrainingPlan.of(training, 10).validatingOn(validation).savingTo(checkpoint, 500));
 * }
 * }</pre>
 *
 * <p>The trainer's listeners find the job's figures in its metrics and its result, and what one of them throws is thrown on
 * every rank. Every rank has to call the methods that say they are collectives. Not thread-safe.
 */
public final class DataParallel implements AutoCloseable {
    private final Settings settings;
    private final Replica replica;
    private final Training training;

    /** The last communicator that {@link #fit} has made, which the program does not know that it has to close. */
    private @Nullable P2PComm owned;

    private boolean closed;

    private DataParallel(P2PComm comm, Replica replica, Settings settings) {
        this.settings = settings;
        this.replica = replica;
        this.training = new Training(replica, settings, new Handover(comm, replica, settings, null).complete());
    }

    /** Begins to set one up. The trainer has to be initialised, on the PyTorch engine, and on its model's device alone. */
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

    /**
     * Trains and validates until the plan's last epoch has ended or a listener stops early. It resumes from the plan's checkpoint
     * if that is there and further on, goes on without ranks that are lost, and takes in those that replace them. A newcomer
     * makes the same call. A collective, after which {@link #comm} is the job's communicator.
     *
     * @return the last epoch's loss and evaluators by name: those of its validation, or else of its training
     * @throws io.p2pcomm.PeerFailedException if a rank is lost under a {@code p2pcomm launch} that does not keep going
     * @throws IllegalStateException before the first step, if there is no {@link StepRule} or the job cannot grow
     * @throws IllegalArgumentException before the first step, if the job could not go on from a checkpoint when it has to
     */
    public Map<String, Double> fit(TrainingPlan plan) throws IOException, TranslateException {
        requireOpen();
        if (plan.validation != null) {
            // So that a module which cannot be trained is refused now, and not after the first epoch.
            training.work.scripted.expectTrainingMode();
        }
        new ElasticLoop(this, settings, plan).run();
        List<Progress.Epoch> epochs = replica.progress.closed;
        Figures last = epochs.isEmpty()
                ? replica.progress.training
                : plan.validation == null
                        ? epochs.getLast().training()
                        : epochs.getLast().validation();
        return last.meansByName(replica.evaluators);
    }

    /** Trains on the rest of the epoch, as {@link #trainStep} does, and returns {@link #metrics}. A collective. */
    public Map<String, Double> trainEpoch(RandomAccessDataset dataset) throws IOException, TranslateException {
        for (int epoch = epoch(); epoch() == epoch; ) {
            trainStep(dataset);
        }
        return metrics();
    }

    /**
     * Takes one step on the job's next batch, and ends the epoch after the last. Listeners hear of that end when its validation
     * is known: at the end of the next {@link #evaluate}, or else before more training or at {@link #close}. A collective.
     */
    public void trainStep(RandomAccessDataset dataset) throws IOException, TranslateException {
        requireState();
        training.trainStep(dataset);
    }

    /** Adds a batch to this rank's gradients, for a loop of your own. Call it any number of times before a {@link #step}. */
    public void backward(Batch batch) {
        requireOpen();
        training.backward(batch);
    }

    /**
     * Updates the weights by all ranks' batches since the last step. A collective, which a rank that has run out of batches
     * goes on calling.
     *
     * @return false, with nothing changed, if no rank had a batch
     */
    public boolean step() {
        requireState();
        training.endPass();
        return training.step();
    }

    /**
     * Compares the ranks' weights, counts an epoch as ended, and tells the trainer's listeners. Only a loop of your own calls
     * it, after the epoch's {@link #evaluate} if it has one. A collective.
     */
    public void endEpoch() {
        requireState();
        training.endEpoch();
        training.closeEpoch(null);
        training.throwOnAll(null);
    }

    /** Returns the trainer's loss and evaluators by name, as means over all ranks' training since the last call. A collective. */
    public Map<String, Double> metrics() {
        return training.takeMetrics().meansByName(replica.evaluators);
    }

    /** Returns the trainer's loss and evaluators by name, as means that count every example once. A collective. */
    public Map<String, Double> evaluate(RandomAccessDataset dataset) throws IOException, TranslateException {
        requireOpen();
        return training.evaluate(dataset).meansByName(replica.evaluators);
    }

    /** Returns the communicator that it trains in now. If {@link #fit} has made that one, {@link #close} closes it. */
    public P2PComm comm() {
        return training.stepper.comm;
    }

    /** Returns how many epochs have ended. */
    public int epoch() {
        return replica.progress.epoch();
    }

    /** Returns how many of this epoch's examples all ranks have trained on, as for {@link DistributedSampler#resumeAt}. */
    public long examplesDone() {
        return replica.progress.examplesDone;
    }

    /** Returns how many steps have been taken. */
    public long steps() {
        return replica.progress.steps;
    }

    /** Returns how much of the {@link StepRule}'s state this rank holds. */
    public long stateBytes() {
        RuleState state = training.stepper.state;
        return state == null ? 0 : state.bytes();
    }

    /**
     * Has rank 0 write the weights, the {@link StepRule}'s state, the place in the data and the past epochs' figures. A collective.
     *
     * @throws UncheckedIOException on every rank, in which case an earlier file stays
     * @throws io.p2pcomm.MismatchException on every rank, with nothing written, if their weights differ
     */
    public void save(Path file) {
        requireState();
        replica.requireSameWeights(comm());
        CheckpointWriter.save(training.stepper, replica, settings.seed(), file);
    }

    /**
     * Goes back to what {@link #save} wrote, on any number of ranks. If this job or that one has frozen or unfrozen parameters
     * after its first step, they are frozen as they were then. A collective.
     *
     * @throws IllegalStateException if there is no {@link StepRule}, as the trainer's optimiser would begin anew
     * @throws UncheckedIOException on every rank, with nothing changed if the file is missing, damaged, or of another model,
     *     rule or seed
     */
    public void load(Path file) {
        requireOpen();
        if (settings.rule() == null) {
            throw new IllegalStateException("load() cannot restore the trainer's optimiser, whose schedule and moments"
                    + " would begin anew; train with a StepRule, or call loadWeights() for the weights alone");
        }
        try (CheckpointReader reader = new CheckpointReader(comm(), replica, file)) {
            Snapshot snapshot = reader.open(settings);
            finishEpochOfTheseWeights();
            training.listeners.forgetThrown();
            restore(reader, snapshot);
        }
    }

    /**
     * Takes only the weights from what {@link #save} wrote, with any optimiser. The steps, the epoch and the optimiser's state
     * stay this job's own, so a new job begins at step 0. A collective.
     *
     * @throws UncheckedIOException on every rank, with nothing changed if the file is missing, damaged, or of another model
     */
    public void loadWeights(Path file) {
        requireOpen();
        try (CheckpointReader reader = new CheckpointReader(comm(), replica, file)) {
            reader.open(null);
            finishEpochOfTheseWeights();
            training.discardStep();
            if (needsCheckpoint()) {
                // What is left of the state would be wrong for some weights and right for others.
                training.replace(new Stepper(comm(), replica, settings, new BitSet()));
            }
            training.stepper.intact = false;
            reader.readWeights();
            training.stepper.intact = true;
        }
    }

    /** Listeners may act on the weights, so they hear of an epoch's end before its weights are replaced. */
    private void finishEpochOfTheseWeights() {
        if (!needsCheckpoint()) {
            training.closeEpoch(null);
        }
    }

    private void restore(CheckpointReader reader, Snapshot snapshot) {
        training.discardAll();
        training.stepper.intact = false;
        if (snapshot.progress().refrozen || replica.progress.refrozen) {
            replica.train(snapshot.trained());
        }
        if (!training.stepper.trained.equals(replica.trained())
                || !training.stepper.stateful().equals(snapshot.stateful())) {
            training.replace(new Stepper(comm(), replica, settings, snapshot.stateful()));
        }
        Stepper next = training.stepper;
        next.intact = false;
        reader.readWeights();
        reader.readState(Objects.requireNonNull(next.state), snapshot.stateful());
        next.intact = true;
        replica.progress = snapshot.progress();
        replica.progress.refrozen |= !snapshot.trained().equals(next.trained) && steps() > 0;
        training.listeners.jumpTo(replica.progress);
    }

    /**
     * Goes on in the communicator that {@code shrink()} or {@code grow()} has given, from the state of the rank that has got
     * furthest. A collective, in which a newcomer takes part by {@link Builder#build}. Ask {@link #needsCheckpoint} afterwards.
     *
     * @throws IllegalStateException on every rank, if one is behind and there is no {@link StepRule} whose state could be sent
     */
    public void moveTo(P2PComm next) {
        requireOpen();
        training.discardAll();
        // A newcomer may refuse its own trainer.
        Agreement.throwOnAll(next, null);
        training.replace(new Handover(next, replica, settings, training.stepper).complete());
    }

    /** Returns whether a shard of the state was lost with a rank, so that {@link #load} has to come next. All ranks agree. */
    public boolean needsCheckpoint() {
        return !training.stepper.intact;
    }

    /** Tells the listeners of an epoch that they have not heard of, frees what it holds, and leaves the trainer open. */
    @Override
    public void close() {
        if (closed) {
            return;
        }
        closed = true;
        try (P2PComm _ = owned;
                training) {
            finishEpochOfTheseWeights();
            training.listeners.prepareForTheEnd();
            RuntimeException thrown = training.listeners.thrown();
            if (thrown != null && !(thrown instanceof EarlyStoppedException)) {
                throw thrown;
            }
        }
    }

    Progress progress() {
        return replica.progress;
    }

    void own(P2PComm made) {
        owned = made;
    }

    /** Loads a checkpoint that is needed or further on than this job, and returns whether it was. A collective. */
    boolean resume(Path file) {
        try (CheckpointReader reader = new CheckpointReader(comm(), replica, file)) {
            Snapshot snapshot = reader.open(settings);
            boolean wanted = needsCheckpoint() || snapshot.progress().events() > replica.progress.events();
            if (wanted) {
                restore(reader, snapshot);
            }
            return wanted;
        }
    }

    /** Closes the epoch that has ended, with a validation on this data if there is any. A collective. */
    void closeEpoch(@Nullable RandomAccessDataset validation) throws IOException, TranslateException {
        if (validation == null) {
            training.closeEpoch(null);
            training.throwOnAll(null);
        } else {
            training.evaluate(validation);
        }
    }

    /** Tells the listeners of the closed epochs that this rank has missed, and throws on all what one throws. A collective. */
    void tellListeners() {
        training.listeners.catchUp(replica.progress);
        training.throwOnAll(null);
    }

    private void requireState() {
        requireOpen();
        if (needsCheckpoint()) {
            throw new IllegalStateException(
                    "a part of the state was lost with a rank or in loading; call load() first");
        }
    }

    private void requireOpen() {
        if (closed) {
            throw new IllegalStateException("this DataParallel is closed");
        }
    }

    /** The settings, which have to be the same on all ranks. It builds once. */
    public static final class Builder {
        private final P2PComm comm;
        private final Trainer trainer;
        private int batchSize = 64;
        private long seed;
        private boolean dropLast;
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

        /** Decides the order of the examples in every epoch, and the random draws of training; 0 by default. */
        public Builder seed(long seed) {
            requireUnbuilt();
            this.seed = seed;
            return this;
        }

        /** Leaves out an epoch's last batch if it is short. An evaluation still counts every example. */
        public Builder dropLast() {
            requireUnbuilt();
            dropLast = true;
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
            this.rule = Objects.requireNonNull(rule, "rule");
            this.sharded = false;
            return this;
        }

        /** As {@link #optimizer}, with each of n ranks keeping and updating 1/n of the state, as in ZeRO stage 1. */
        public Builder shardedOptimizer(StepRule rule) {
            optimizer(rule);
            sharded = true;
            return this;
        }

        /**
         * Gives every rank the weights of rank 0; or a newcomer the state of its job, which is in {@link #moveTo} or
         * {@link #fit}. A collective.
         *
         * @throws IllegalArgumentException on every rank, if any has a trainer that cannot be used
         * @throws io.p2pcomm.MismatchException on every rank, if they differ in their settings or their models' parameters
         */
        public DataParallel build() {
            requireUnbuilt();
            built = true;
            Replica replica = null;
            RuntimeException refusal = null;
            try {
                replica = new Replica(trainer);
            } catch (RuntimeException e) {
                refusal = e;
            }
            Agreement.throwOnAll(comm, refusal);
            Settings settings = new Settings(
                    batchSize, seed, dropLast, accumulation, bucketBytes, bfloat16, maxNorm, rule, sharded);
            return new DataParallel(comm, Objects.requireNonNull(replica), settings);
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
    }
}
