package io.p2pcomm.internal.engine.progress;

import org.jspecify.annotations.Nullable;

/** Something that a thread can wait for. It needs the rank's lock; threads without the lock use its {@link Completion}. */
public abstract class Awaitable {
    private boolean done;

    /** Made only when a thread has to wait without the lock, which a lone blocking caller never does. */
    private @Nullable Completion completion;

    protected Awaitable() {}

    public final boolean isDone() {
        return done;
    }

    public final Completion completion() {
        if (completion == null) {
            completion = new Completion(done);
        }
        return completion;
    }

    /** Hears that a thread begins to wait for it, by 1, or has ceased to, by -1. */
    protected void onWaiters(int change) {}

    /** Wakes whoever waits. It may be repeated. */
    protected final void markDone() {
        done = true;
        if (completion != null) {
            completion.signal();
        }
    }

    /** Lets the object stand for a new piece of work. */
    protected final void markPending() {
        done = false;
        completion = null;
    }

    final boolean takeRelease() {
        return completion != null && completion.takeRelease();
    }
}
