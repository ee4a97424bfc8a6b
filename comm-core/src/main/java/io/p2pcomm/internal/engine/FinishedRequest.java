package io.p2pcomm.internal.engine;

import io.p2pcomm.CommException;
import io.p2pcomm.Request;
import java.time.Duration;
import java.time.Instant;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;

/** The request of an operation that had ended before its call returned. */
public final class FinishedRequest implements Request<@Nullable Void> {
    public static final FinishedRequest SUCCEEDED = new FinishedRequest(null);

    private final @Nullable CommException failure;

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
    public CompletableFuture<@Nullable Void> toCompletableFuture() {
        return failure == null
                ? CompletableFuture.<@Nullable Void>completedFuture(null)
                : CompletableFuture.<@Nullable Void>failedFuture(failure);
    }

    @Override
    public String toString() {
        return "Request[" + (failure == null ? "done at once" : "failed: " + failure.getMessage()) + "]";
    }
}
