package io.p2pcomm.internal.engine;

import io.p2pcomm.Request;
import java.time.Duration;
import java.time.Instant;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;

/** The request of a send that was complete before its call returned. */
public final class SentRequest implements Request<@Nullable Void> {
    private @Nullable CompletableFuture<@Nullable Void> future;

    @Override
    public @Nullable Void await() {
        return null;
    }

    @Override
    public boolean await(Duration timeout) {
        return true;
    }

    @Override
    public boolean await(Instant deadline) {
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
            future = CompletableFuture.<@Nullable Void>completedFuture(null);
        }
        return future;
    }
}
