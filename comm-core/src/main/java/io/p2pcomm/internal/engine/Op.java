package io.p2pcomm.internal.engine;

import org.jspecify.annotations.Nullable;

/** Something that a thread can wait for. Its fields need the rank's lock; {@link Completion} is how others see it. */
public abstract sealed class Op permits Transaction, Condition {
    boolean done;

    @Nullable
    Failure failure;

    /** Made only when a thread has to wait without the lock, which a lone blocking caller never does. */
    @Nullable
    Completion completion;

    Op() {}

    final Completion completion() {
        if (completion == null) {
            completion = new Completion(done);
        }
        return completion;
    }

    final void finish(@Nullable Failure outcome) {
        failure = outcome;
        done = true;
        if (completion != null) {
            completion.signal();
        }
    }
}
