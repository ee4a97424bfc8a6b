package io.p2pcomm;

import io.p2pcomm.internal.engine.AsyncRequest;
import io.p2pcomm.internal.engine.FinishedRequest;
import java.time.Duration;
import java.time.Instant;
import java.util.Collection;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;

/**
 * An operation in flight. It advances whether or not anybody waits, and owns its buffers until it is done. Any thread
 * may use a request. An interrupt ends a wait with {@link CommAbortedException}, and the operation goes on.
 *
 * @param <T> what the blocking form returns
 */
public sealed interface Request<T extends @Nullable Object> permits AsyncRequest, FinishedRequest {
    /**
     * Waits for the result, or throws what the blocking form would.
     *
     * @throws CommAbortedException also if {@link #abortWait} ended the wait
     */
    T await();

    /** Waits at most so long, and says whether the operation has succeeded. If not yet, the request is still good. */
    boolean await(Duration timeout);

    /** Waits until a deadline, and says whether the operation has succeeded. If not yet, the request is still good. */
    boolean await(Instant deadline);

    /** Returns whether the operation has ended, in success or failure. */
    boolean isDone();

    /** Releases one thread that waits for this request, or else the next to wait. The operation goes on. */
    void abortWait();

    /**
     * Takes back a receive that no message has matched, after which waiting throws {@link CommAbortedException}.
     *
     * @return false, with nothing changed, for any other request
     */
    boolean cancel();

    /**
     * Returns a future of the result. Its callbacks run on a thread of the library's own, and may block and call the
     * communicator. Cancelling the future does not cancel the operation.
     */
    CompletableFuture<T> toCompletableFuture();

    /**
     * Waits until all are done, and then throws the failure of the first that has failed. An interrupt or {@link #abortWait}
     * ends the wait at once, and the operations go on.
     */
    static void awaitAll(Collection<? extends Request<?>> requests) {
        RuntimeException first = null;
        for (Request<?> request : requests) {
            try {
                request.await();
            } catch (RuntimeException e) {
                if (!request.isDone()) {
                    throw e;
                }
                first = first == null ? e : first;
            }
        }
        if (first != null) {
            throw first;
        }
    }
}
