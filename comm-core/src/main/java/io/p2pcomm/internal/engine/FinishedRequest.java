package io.p2pcomm.internal.engine;

import io.p2pcomm.CommException;
import io.p2pcomm.Request;
import java.time.Duration;
import java.time.Instant;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;

/** The request of an operation that had ended before its call returned. */
public final class FinishedRequest implements Request<@Nullable Void> {
    private final @Nullable CommException failure;
    private @Nullable CompletableFuture<@Nullable Void> future;

    public FinishedRequest() {
        this(null);
    }

    FinishedRequest(@Nullable CommException failure) {
        this.failure = failure;
    }

    @Override
    public @Nullable Void await() {
        if (failure != null) {
            throw failure;
        }
        return null;
    }

    @Override
    public boolean await(Duration timeout) {
        await();
        return true;
    }

    @Override
    public boolean await(Instant deadline) {
        await();
        return true;
    }

    @Override
    public boolean isDone() {
        return true;
    }

    @Override
    public void abortWait() {}

    @Override
    public boolean cancel() {
        return false;
    }

    @Override
    public synchronized CompletableFuture<@Nullable Void> toCompletableFuture() {
        if (future == null) {
            future = failure == null
                    ? CompletableFuture.<@Nullable Void>completedFuture(null)
                    : CompletableFuture.<@Nullable Void>failedFuture(failure);
        }
        return future;
    }

    @Override
    public String toString() {
        return "Request[" + (failure == null ? "done at once" : "failed: " + failure.getMessage()) + "]";
    }
}
