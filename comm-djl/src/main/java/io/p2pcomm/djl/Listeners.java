package io.p2pcomm.djl;

import static ai.djl.training.listener.EvaluatorTrainingListener.TRAIN_ALL;
import static ai.djl.training.listener.EvaluatorTrainingListener.TRAIN_EPOCH;
import static ai.djl.training.listener.EvaluatorTrainingListener.TRAIN_PROGRESS;
import static ai.djl.training.listener.EvaluatorTrainingListener.VALIDATE_EPOCH;

import ai.djl.metric.Metric;
import ai.djl.metric.Metrics;
import ai.djl.training.Trainer;
import ai.djl.training.evaluator.Evaluator;
import ai.djl.training.listener.EarlyStoppingListener;
import ai.djl.training.listener.EpochTrainingListener;
import ai.djl.training.listener.EvaluatorTrainingListener;
import ai.djl.training.listener.LoggingTrainingListener;
import ai.djl.training.listener.MemoryTrainingListener;
import ai.djl.training.listener.SaveModelTrainingListener;
import ai.djl.training.listener.TimeMeasureTrainingListener;
import ai.djl.training.listener.TrainingListener;
import ai.djl.training.listener.TrainingListener.BatchData;
import io.p2pcomm.CommException;
import java.util.List;
import java.util.Map;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * Calls a trainer's listeners as one process would have. DJL's evaluator listener publishes this rank's figures, which are
 * replaced by the job's before the next listener can read them. DJL's listeners that print or write do so on one rank.
 *
 * <p>Nothing here is a collective. What a listener throws is kept until the ranks can throw it together.
 */
final class Listeners {
    /** The timings that DJL's logging listener prints when the trainer is closed, if the metrics have them. */
    private static final List<String> PRINTED_AT_THE_END = List.of("forward", "step", "epoch");

    private final Trainer trainer;

    /** Whether this is the rank that prints and writes. */
    boolean speaks;

    /** How many epochs DJL's own listeners have counted. They hear of each once, also of those that this rank has missed. */
    private int counted;

    /** The next epoch for the program's listeners. They may act on the weights, so they hear of no epoch that is past. */
    private int next;

    private int logged;
    private @Nullable RuntimeException thrown;

    Listeners(Trainer trainer) {
        this.trainer = trainer;
    }

    boolean hasThrown() {
        return thrown != null;
    }

    /** Returns what a listener has thrown, if any has. */
    @Nullable
    RuntimeException thrown() {
        return thrown;
    }

    void forgetThrown() {
        thrown = null;
    }

    /** {@code batch} and {@code epoch} are the figures of this batch, and of the epoch up to and with it. */
    void onTrainingBatch(BatchData seen, Figures batch, Figures epoch) {
        notifyEach(listener -> {
            if (listener instanceof EvaluatorTrainingListener) {
                Metric before = latest(TRAIN_PROGRESS);
                listener.onTrainingBatch(trainer, seen);
                replaceLatest(TRAIN_ALL, batch);
                if (!isSame(before, latest(TRAIN_PROGRESS))) {
                    replaceLatest(TRAIN_PROGRESS, epoch);
                }
            } else if (speaks || !isOutput(listener)) {
                listener.onTrainingBatch(trainer, seen);
            }
        });
    }

    void onValidationBatch(BatchData seen) {
        notifyEach(listener -> {
            if (speaks || !isOutput(listener)) {
                listener.onValidationBatch(trainer, seen);
            }
        });
    }

    /** Takes note that the job's state has come from elsewhere: from a checkpoint, or to a newcomer. */
    void jumpTo(Progress progress) {
        next = progress.closed.size();
        if (counted > progress.epoch()) {
            counted = next;
            logged = Math.min(logged, next);
        }
    }

    /** Tells of the closed epochs that the listeners have not heard of. */
    void catchUp(Progress progress) {
        int closed = progress.closed.size();
        for (int epoch = Math.min(counted, next); epoch < closed; epoch++) {
            boolean past = epoch + 1 < closed || progress.examplesDone > 0 || progress.ended != null;
            boolean uncounted = epoch >= counted;
            boolean current = epoch >= next && !past;
            counted = Math.max(counted, epoch + 1);
            next = Math.max(next, epoch + 1);
            RuntimeException earlier = thrown;
            tellOfEpoch(epoch, progress.closed.get(epoch), uncounted, current);
            if (past) {
                // The job has gone on since, so it is too late to stop it.
                thrown = earlier;
            }
        }
    }

    private void tellOfEpoch(int epoch, Progress.Epoch figures, boolean uncounted, boolean current) {
        boolean aloud = speaks && uncounted && current;
        int unlogged = epoch - logged;
        notifyEach(listener -> {
            switch (listener) {
                case EvaluatorTrainingListener evaluating when uncounted -> publish(evaluating, figures);
                case SaveModelTrainingListener saving when uncounted && !aloud -> countWithoutSaving(saving);
                case LoggingTrainingListener logging when aloud -> log(logging, unlogged);
                default -> {
                    if (isOutput(listener) ? aloud : countsEpochs(listener) ? uncounted : current) {
                        listener.onEpoch(trainer);
                    }
                }
            }
        });
        if (aloud) {
            logged = epoch + 1;
        }
    }

    private void publish(EvaluatorTrainingListener listener, Progress.Epoch figures) {
        listener.onEpoch(trainer);
        replaceLatest(TRAIN_EPOCH, figures.training());
        replaceLatest(VALIDATE_EPOCH, figures.validation());
        Map<String, Float> result = listener.getLatestEvaluations();
        List<Evaluator> evaluators = trainer.getEvaluators();
        for (int i = 0; i < evaluators.size(); i++) {
            Evaluator evaluator = evaluators.get(i);
            for (String name :
                    List.of(evaluator.getName(), evaluator.equals(trainer.getLoss()) ? "loss" : evaluator.getName())) {
                result.put("train_" + name, (float) figures.training().mean(i));
                result.put("validate_" + name, (float) figures.validation().mean(i));
            }
        }
    }

    /** It names its files by its own count of epochs, which has to be right if this rank comes to speak. */
    private void countWithoutSaving(SaveModelTrainingListener listener) {
        int interval = listener.getCheckpoint();
        listener.setCheckpoint(0);
        try {
            listener.onEpoch(trainer);
        } finally {
            listener.setCheckpoint(interval);
        }
    }

    /** Its count of epochs moves only as it logs, so it first logs those it has missed, without figures. */
    private void log(LoggingTrainingListener listener, int missedEpochs) {
        Metrics metrics = trainer.getMetrics();
        trainer.setMetrics(null);
        try {
            for (int i = 0; i < missedEpochs; i++) {
                listener.onEpoch(trainer);
            }
        } finally {
            trainer.setMetrics(metrics);
        }
        listener.onEpoch(trainer);
    }

    /** The trainer calls its listeners once more when it is closed. This leaves them nothing to say but on one rank. */
    void prepareForTheEnd() {
        if (speaks) {
            return;
        }
        trainer.notifyListeners(listener -> {
            if (listener instanceof SaveModelTrainingListener saving) {
                // It takes the last epoch for saved if it saves after every one.
                saving.setCheckpoint(1);
            } else if (listener instanceof LoggingTrainingListener && trainer.getMetrics() != null) {
                PRINTED_AT_THE_END.forEach(trainer.getMetrics().getMetricNames()::remove);
            }
        });
    }

    private void notifyEach(Consumer<TrainingListener> call) {
        try {
            trainer.notifyListeners(call);
        } catch (CommException e) {
            // A listener's own collective has failed, which the other ranks learn from the communicator.
            throw e;
        } catch (RuntimeException e) {
            thrown = thrown == null ? e : thrown;
        }
    }

    private static boolean isOutput(TrainingListener listener) {
        return listener instanceof LoggingTrainingListener
                || listener instanceof SaveModelTrainingListener
                || listener instanceof TimeMeasureTrainingListener
                || listener instanceof MemoryTrainingListener;
    }

    private static boolean countsEpochs(TrainingListener listener) {
        return listener instanceof EpochTrainingListener
                || listener instanceof EvaluatorTrainingListener
                || listener instanceof EarlyStoppingListener;
    }

    @SuppressWarnings("ReferenceEquality") // Two entries may have equal values.
    private static boolean isSame(@Nullable Metric one, @Nullable Metric other) {
        return one == other;
    }

    private @Nullable Metric latest(String stage) {
        List<Metric> series = series(trainer.getLoss(), stage);
        return series.isEmpty() ? null : series.getLast();
    }

    private void replaceLatest(String stage, Figures figures) {
        for (int i = 0; i < trainer.getEvaluators().size(); i++) {
            List<Metric> series = series(trainer.getEvaluators().get(i), stage);
            if (!series.isEmpty()) {
                series.set(series.size() - 1, new Metric(series.getLast().getMetricName(), (float) figures.mean(i)));
            }
        }
    }

    private List<Metric> series(Evaluator evaluator, String stage) {
        Metrics metrics = trainer.getMetrics();
        return metrics == null ? List.of() : metrics.getMetric(EvaluatorTrainingListener.metricName(evaluator, stage));
    }
}
