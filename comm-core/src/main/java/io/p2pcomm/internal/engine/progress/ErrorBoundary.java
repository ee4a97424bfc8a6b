package io.p2pcomm.internal.engine.progress;

import io.p2pcomm.CommException;
import java.util.concurrent.locks.LockSupport;
import org.jspecify.annotations.Nullable;

/**
 * The one place that deals with whatever is thrown under the rank's lock, such as an {@link OutOfMemoryError}.
 *
 * <p>Code that was broken off may have left any of the rank's state half changed, so nothing tries to carry on: every
 * group is aborted, which cancels its transfers and tells the peers. The abort may be broken off too. The error is
 * therefore kept until one attempt has run to its end, and until then {@link ProgressLoop} lets no thread touch a link,
 * and so no caller's buffer. Needs the rank's lock.
 */
public final class ErrorBoundary {
    private static final int ATTEMPTS = 3;

    /** How long a caller waits for room on the heap, so as to leave with its transfers cancelled. */
    private static final long HEAP_PATIENCE_NANOS = 10_000_000_000L;

    private static final long RETRY_NANOS = 10_000_000;

    private @Nullable Throwable pending;

    /** Whether a caller has left with its transfers not cancelled, so that their memory may be gone. */
    private boolean gaveUp;

    public ErrorBoundary() {}

    /** Notes an error, without allocating. Only the first counts until it has been dealt with. */
    public void record(Throwable thrown) {
        if (pending == null) {
            pending = thrown;
        }
    }

    /** Whether an error has yet to be dealt with. */
    public boolean isTripped() {
        return pending != null;
    }

    /** Makes one attempt to deal with the error, if there is one. Returns what broke the attempt off, or null. */
    @Nullable
    Throwable tryRecover(Progress progress) {
        Throwable cause = pending;
        try {
            if (cause != null) {
                if (gaveUp) {
                    progress.abandonLinks();
                }
                progress.abortAll(cause);
                pending = null;
            }
            return null;
        } catch (RuntimeException | Error again) {
            return again;
        }
    }

    /** Deals with the error, if there is one. If it cannot, it throws the error and leaves it to the next thread. */
    void recover(Progress progress) {
        long start = System.nanoTime();
        for (int attempt = 1; pending != null; attempt++) {
            Throwable cause = pending;
            Throwable again = tryRecover(progress);
            if (again instanceof OutOfMemoryError && System.nanoTime() - start < HEAP_PATIENCE_NANOS) {
                LockSupport.parkNanos(RETRY_NANOS);
            } else if (again != null && attempt >= ATTEMPTS && !gaveUp) {
                gaveUp = true;
            } else if (again != null && attempt >= ATTEMPTS) {
                if (cause instanceof Error error) {
                    throw error;
                }
                throw new CommException("this rank has failed, and could not abort: " + again, cause);
            }
        }
    }
}
