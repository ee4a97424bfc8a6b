package io.p2pcomm.djl;

import ai.djl.ndarray.NDList;
import ai.djl.training.dataset.Batch;
import ai.djl.training.dataset.RandomAccessDataset;
import ai.djl.training.listener.TrainingListener.BatchData;
import ai.djl.translate.Batchifier;
import ai.djl.translate.TranslateException;
import io.p2pcomm.CommBuffer;
import io.p2pcomm.CommException;
import io.p2pcomm.P2PComm;
import java.io.IOException;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** Takes one rank through batches, steps and epochs, and keeps it in line with the others. */
final class Training implements AutoCloseable {
    /** What each rank reports after its figures: the data's size, which parameters it trains, and whether it has to throw. */
    private static final int CHECKS = 3;

    /** Sets the draws of loading a batch apart from those of the model, whose last key is a count. */
    private static final long LOADING = -1;

    final Listeners listeners;
    final Accumulation work;
    Stepper stepper;

    private final Replica replica;
    private final Settings settings;
    private final Figures none;

    /** This rank's, since {@link #takeMetrics}. */
    private Figures unreported;

    /** Of an evaluation since the last step, which a loop of the program's own may make before it ends the epoch. */
    private @Nullable Figures validation;

    /** The rest of the epoch that {@link #trainStep} is in. */
    private @Nullable Pass pass;

    /** The job's figures for the batches of this step that the ranks have compared, and how many those are. */
    private Figures compared;

    private int comparedBatches;

    Training(Replica replica, Settings settings, Stepper stepper) {
        this.replica = replica;
        this.settings = settings;
        this.stepper = stepper;
        this.work = new Accumulation(replica, settings.seed());
        this.none = Figures.none(replica.evaluators);
        this.unreported = none;
        this.compared = none;
        this.listeners = new Listeners(replica.trainer);
        listeners.speaks = stepper.comm.rank() == 0;
        listeners.jumpTo(replica.progress);
    }

    /** A collective. */
    void trainStep(RandomAccessDataset dataset) throws IOException, TranslateException {
        closeEpoch(null);
        Pass current = passOver(dataset);
        long left = current.sampler.examplesLeft(dataset.size(), replica.progress.examplesDone);
        long examples = Math.min(left, (long) settings.batchSize() * settings.accumulation());
        try {
            for (int i = 0; i == 0 || i < Math.ceilDiv(examples, settings.batchSize()); i++) {
                trainBatch(current, i, examples);
            }
        } catch (RuntimeException thrown) {
            // So that another try begins with the same batch.
            endPass();
            work.discard();
            throw thrown;
        }
        if (!step() || current.sampler.examplesLeft(dataset.size(), replica.progress.examplesDone) == 0) {
            endEpoch();
        }
    }

    private Pass passOver(RandomAccessDataset dataset) throws IOException, TranslateException {
        if (pass != null && pass.dataset.equals(dataset)) {
            return pass;
        }
        endPass();
        DistributedSampler sampler = DistributedSampler.shuffled(stepper.comm, settings.batchSize(), settings.seed())
                .resumeAt(replica.progress.epoch(), replica.progress.examplesDone);
        if (work.statistics.exist()) {
            sampler.avoidSingles();
        }
        if (settings.dropLast()) {
            sampler.dropLast();
            dataset.prepare();
            if (dataset.size() < settings.batchSize()) {
                // The sampler is about to refuse, and the other ranks have to learn of it if their data is larger.
                compare(none, dataset.size());
            }
        }
        Pass begun = new Pass(replica, dataset, sampler);
        pass = begun;
        return begun;
    }

    private void trainBatch(Pass current, int index, long examplesInStep) {
        int rank = stepper.comm.rank();
        Accumulation.Outcome own = EngineTurn.<Accumulation.@Nullable Outcome>seeded(
                replica,
                () -> {
                    Batch batch = listeners.hasThrown() ? null : current.next();
                    return batch == null ? null : work.add(batch, examplesInStep, rank);
                },
                settings.seed(),
                rank,
                LOADING - index);
        try (Batch _ = own == null ? null : own.batch()) {
            if (index < comparedBatches) {
                // This rank is trying the step again, and the others are past this batch.
                return;
            }
            Figures batch = compare(own == null ? none : own.figures(), current.dataset.size());
            compared = compared.plus(batch);
            comparedBatches++;
            if (own != null) {
                unreported = unreported.plus(own.figures());
                long done = replica.progress.examplesDone + compared.examples();
                Batch shown = withProgress(own.batch(), done, current.dataset.size());
                listeners.onTrainingBatch(
                        seen(shown, own.labels(), own.predictions()), batch, replica.progress.training.plus(compared));
            }
        }
    }

    /** The listeners get this rank's figures for the batch, since the other ranks may have none. */
    void backward(Batch batch) {
        closeEpoch(null);
        P2PComm comm = stepper.comm;
        Accumulation.Outcome own = work.add(batch, (long) batch.getSize() * comm.worldSize(), comm.rank());
        unreported = unreported.plus(own.figures());
        listeners.onTrainingBatch(
                seen(batch, own.labels(), own.predictions()),
                own.figures(),
                replica.progress.training.plus(work.figures()));
    }

    /** Returns false, having changed nothing, if no rank had any example. A collective. */
    boolean step() {
        closeEpoch(null);
        Figures all = compare(work.figures(), 0);
        compared = none;
        comparedBatches = 0;
        if (all.examples() == 0) {
            work.reset();
            return false;
        }
        try {
            if (!stepper.trained.equals(replica.trained())) {
                replace(stepper.refrozen());
                replica.progress.refrozen |= replica.progress.steps > 0;
            }
            stepper.step(work, all.examples());
        } catch (RuntimeException thrown) {
            discardStep();
            throw thrown;
        }
        work.reset();
        validation = null;
        replica.progress.step(all);
        stepper.evenOutLateParameters();
        return true;
    }

    /** Returns the sum of all ranks' figures, unless some rank has to throw or is out of line. A collective. */
    private Figures compare(Figures own, long datasetSize) {
        P2PComm comm = stepper.comm;
        int sums = own.sums().length;
        double[] report = Arrays.copyOf(own.sums(), sums + CHECKS);
        report[sums] = (double) datasetSize;
        report[sums + 1] = Arrays.hashCode(replica.trained().stream().toArray());
        report[sums + 2] = listeners.hasThrown() || work.refusal() != null ? 1 : 0;
        double[] reports = new double[report.length * comm.worldSize()];
        comm.allgather(CommBuffer.of(report), CommBuffer.of(reports));
        Figures all = none;
        boolean inLine = report[sums + 2] == 0;
        for (int at = 0; at < reports.length; at += report.length) {
            all = all.plus(new Figures(Arrays.copyOfRange(reports, at, at + sums)));
            inLine &= Arrays.equals(reports, at + sums, at + report.length, report, sums, report.length);
        }
        if (!inLine) {
            RuntimeException refusal = work.refusal();
            discardStep();
            throwOnAll(refusal);
            requireSameSize(datasetSize);
            replica.requireSameFrozen(comm);
        }
        return all;
    }

    private void requireSameSize(long examples) {
        Agreement.requireSame(
                stepper.comm,
                List.of("a data set of " + examples + " examples"),
                "every rank needs the whole data set. If each has data of its own, call backward() and step() yourself");
    }

    /** Throws on every rank if a listener has thrown on any, or if any has a refusal. A collective. */
    void throwOnAll(@Nullable RuntimeException refusal) {
        try {
            Agreement.throwOnAll(stepper.comm, listeners.hasThrown() ? listeners.thrown() : refusal);
        } catch (CommException lost) {
            // What a listener has thrown is kept for the ranks that are left.
            throw lost;
        } catch (RuntimeException agreed) {
            listeners.forgetThrown();
            throw agreed;
        }
    }

    /** A collective. */
    void endEpoch() {
        closeEpoch(null);
        endPass();
        replica.requireSameWeights(stepper.comm);
        replica.progress.endEpoch();
        // The program may evaluate the model by itself between epochs.
        work.scripted.checkAgain();
    }

    /** Closes the epoch that has ended, if one has, and tells the listeners of all that they have not heard of. */
    void closeEpoch(@Nullable Figures validated) {
        if (replica.progress.ended != null) {
            replica.progress.closeEpoch(validated == null ? validation : validated);
            validation = null;
        }
        listeners.catchUp(replica.progress);
    }

    /** A collective. */
    Figures evaluate(RandomAccessDataset dataset) throws IOException, TranslateException {
        P2PComm comm = stepper.comm;
        listeners.catchUp(replica.progress);
        work.scripted.expectTrainingMode();
        Figures own = none;
        try (Pass all = new Pass(replica, dataset, DistributedSampler.inOrder(comm, settings.batchSize()))) {
            requireSameSize(dataset.size());
            long done = 0;
            for (Batch next = all.next(); next != null; next = all.next()) {
                try (Batch batch = next) {
                    NDList labels = batch.getLabels().toDevice(replica.device(), false);
                    NDList predictions =
                            replica.trainer.evaluate(batch.getData().toDevice(replica.device(), false));
                    own = own.plus(Figures.of(replica, labels, predictions, batch.getSize()));
                    done = Math.min(dataset.size(), done + settings.batchSize());
                    listeners.onValidationBatch(seen(withProgress(batch, done, dataset.size()), labels, predictions));
                }
            }
        }
        Figures all = own.overAllRanks(comm);
        validation = all;
        closeEpoch(all);
        throwOnAll(null);
        return all;
    }

    /** A collective. */
    Figures takeMetrics() {
        Figures all = unreported.overAllRanks(stepper.comm);
        unreported = none;
        return all;
    }

    /** DJL counts only this rank's examples, so a progress bar would never fill. */
    private static Batch withProgress(Batch batch, long done, long total) {
        return new Batch(
                batch.getManager(),
                batch.getData(),
                batch.getLabels(),
                batch.getSize(),
                Batchifier.STACK,
                Batchifier.STACK,
                done,
                total,
                batch.getIndices());
    }

    private BatchData seen(Batch batch, NDList labels, NDList predictions) {
        return new BatchData(batch, Map.of(replica.device(), labels), Map.of(replica.device(), predictions));
    }

    void replace(Stepper next) {
        Stepper old = stepper;
        stepper = next;
        listeners.speaks = next.comm.rank() == 0;
        old.close();
    }

    /** Takes back all work since the last step, as all ranks do together. */
    void discardStep() {
        endPass();
        work.discard();
        compared = none;
        comparedBatches = 0;
    }

    /** Also forgets the figures that belong to the state which is being left. */
    void discardAll() {
        discardStep();
        work.scripted.checkAgain();
        unreported = none;
        validation = null;
    }

    void endPass() {
        if (pass != null) {
            pass.close();
            pass = null;
        }
    }

    @Override
    public void close() {
        try (Stepper _ = stepper) {
            endPass();
        }
    }
}
