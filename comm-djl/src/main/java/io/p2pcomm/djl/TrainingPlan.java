package io.p2pcomm.djl;

import ai.djl.training.dataset.RandomAccessDataset;
import java.nio.file.Path;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** What {@link DataParallel#fit} is to do, which has to be the same on all ranks. Immutable. */
public final class TrainingPlan {
    final RandomAccessDataset training;
    final int epochs;
    final @Nullable RandomAccessDataset validation;
    final @Nullable Path checkpoint;
    final long stepsPerCheckpoint;
    final boolean grows;

    private TrainingPlan(
            RandomAccessDataset training,
            int epochs,
            @Nullable RandomAccessDataset validation,
            @Nullable Path checkpoint,
            long stepsPerCheckpoint,
            boolean grows) {
        this.training = training;
        this.epochs = epochs;
        this.validation = validation;
        this.checkpoint = checkpoint;
        this.stepsPerCheckpoint = stepsPerCheckpoint;
        this.grows = grows;
    }

    /** Returns a plan to train until so many epochs have ended, counting those before a checkpoint. */
    public static TrainingPlan of(RandomAccessDataset training, int epochs) {
        if (epochs < 1) {
            throw new IllegalArgumentException("a plan needs at least one epoch, not " + epochs);
        }
        return new TrainingPlan(Objects.requireNonNull(training, "training"), epochs, null, null, 0, true);
    }

    /** Returns the same plan, with an evaluation on this data after each epoch. */
    public TrainingPlan validatingOn(RandomAccessDataset data) {
        return new TrainingPlan(
                training, epochs, Objects.requireNonNull(data, "data"), checkpoint, stepsPerCheckpoint, grows);
    }

    /**
     * Returns the same plan with a checkpoint, which is resumed from if it is there. It is saved every so many steps, and at
     * the start, at each epoch's end and after each change of ranks.
     */
    public TrainingPlan savingTo(Path file, long everySteps) {
        if (everySteps < 1) {
            throw new IllegalArgumentException("checkpoints have to be at least one step apart, not " + everySteps);
        }
        return new TrainingPlan(training, epochs, validation, Objects.requireNonNull(file, "file"), everySteps, grows);
    }

    /** Returns the same plan for a job that takes in no newcomers, such as one that joined by a list of peers. */
    public TrainingPlan withoutGrowing() {
        return new TrainingPlan(training, epochs, validation, checkpoint, stepsPerCheckpoint, false);
    }
}
