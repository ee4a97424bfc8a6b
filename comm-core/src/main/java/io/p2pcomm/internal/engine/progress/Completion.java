package io.p2pcomm.internal.engine.progress;

import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;

/** An operation's end as threads without the rank's lock see it. Thread-safe. */
public final class Completion {
    private volatile boolean done;
    private volatile boolean releaseRequested;
    private @Nullable Runnable whenDone;

    Completion(boolean done) {
        this.done = done;
    }

    public boolean isDone() {
        return done;
    }

    synchronized void signal() {
        done = true;
        notifyAll();
        if (whenDone != null) {
            whenDone.run();
        }
    }

    /** Runs a brief action at the end, which may be now. */
    public synchronized void whenDone(Runnable action) {
        if (done) {
            action.run();
        } else {
            whenDone = action;
        }
    }

    /** Ends one wait: the current one, or else the next, so that a release never gets lost by coming early. */
    public synchronized void releaseWaiter() {
        releaseRequested = true;
        notifyAll();
    }

    boolean takeRelease() {
        if (!releaseRequested) {
            return false;
        }
        releaseRequested = false;
        return true;
    }

    synchronized WaitOutcome park(long deadline) {
        try {
            while (!done) {
                long left = Deadlines.nanosLeft(deadline);
                if (takeRelease()) {
                    return WaitOutcome.RELEASED;
                }
                if (left <= 0) {
                    return WaitOutcome.TIMED_OUT;
                }
                TimeUnit.NANOSECONDS.timedWait(this, left);
            }
            return WaitOutcome.DONE;
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
            return WaitOutcome.INTERRUPTED;
        }
    }
}
