package io.p2pcomm.djl;

import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * How far the job has come, which is the same on all ranks between two calls. An epoch first <em>ends</em>, with its last step,
 * and is then <em>closed</em>, once it is known whether a validation belongs to it. Listeners hear of it when it is closed.
 */
final class Progress {
    record Epoch(Figures training, Figures validation) {}

    long steps;

    /** Of this epoch, on all ranks together. */
    long examplesDone;

    /** Of this epoch's steps. */
    Figures training;

    /** The training figures of an epoch that has ended and is not closed. */
    @Nullable
    Figures ended;

    final List<Epoch> closed = new ArrayList<>();

    /** Whether a parameter has been frozen or unfrozen since the first step. */
    boolean refrozen;

    private final Figures none;

    Progress(Figures none) {
        this.none = none;
        this.training = none;
    }

    int epoch() {
        return closed.size() + (ended == null ? 0 : 1);
    }

    void step(Figures batches) {
        steps++;
        examplesDone += batches.examples();
        training = training.plus(batches);
    }

    void endEpoch() {
        ended = training;
        training = none;
        examplesDone = 0;
    }

    /** Does nothing unless an epoch has ended and is not closed. */
    void closeEpoch(@Nullable Figures validation) {
        if (ended != null) {
            closed.add(new Epoch(ended, validation == null ? none : validation));
            ended = null;
        }
    }

    /** Returns a number that grows with each step, and with each end and each closing of an epoch. */
    long events() {
        return steps + epoch() + closed.size();
    }
}
