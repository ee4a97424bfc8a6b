package io.p2pcomm.internal.engine;

import io.p2pcomm.CommAbortedException;
import io.p2pcomm.Request;
import java.time.Duration;
import java.time.Instant;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.RejectedExecutionException;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** The one implementation of {@link Request}. */
public final class AsyncRequest<T extends @Nullable Object> implements Request<T> {
    private final Group group;
    private final Transaction op;
    private final Completion completion;
    private Supplier<T> result;
    private boolean resultKnown;
    private @Nullable CompletableFuture<T> future;

    /** Needs the rank's lock. */
    AsyncRequest(Group group, Transaction op, Supplier<T> result) {
        this.group = group;
        this.op = op;
        this.completion = op.completion();
        this.result = result;
    }

    @Override
    public T await() {
        if (!awaitUntil(Deadlines.NEVER)) {
            throw new CommAbortedException("abortWait() ended the wait for " + op.title() + ", which goes on");
        }
        return result();
    }

    @Override
    public boolean await(Duration timeout) {
        return awaitUntil(Deadlines.after(timeout));
    }

    @Override
    public boolean await(Instant deadline) {
        return await(Duration.between(Instant.now(), deadline));
    }

    @Override
    public boolean isDone() {
        return completion.isDone();
    }

    @Override
    public void abortWait() {
        completion.releaseWaiter();
        group.engine.poller.wakeup();
    }

    @Override
    public boolean cancel() {
        return !isDone()
                && group.engine.locked(() -> {
                    if (op.done || !(op instanceof Message message) || !message.isUnmatchedReceive()) {
                        return false;
                    }
                    group.messages.cancel(
                            message, new Failure(Failure.Kind.ABORTED, group.engine.rank, "it was cancelled"));
                    return true;
                });
    }

    @Override
    public CompletableFuture<T> toCompletableFuture() {
        CompletableFuture<T> made;
        synchronized (this) {
            if (future != null) {
                return future;
            }
            made = new CompletableFuture<>();
            future = made;
        }
        if (isDone()) {
            complete(made);
        } else {
            completion.whenDone(() -> completeElsewhere(made));
        }
        return made;
    }

    /** Callbacks must not run under the rank's lock, nor hold up the thread that keeps the rank alive. */
    private void completeElsewhere(CompletableFuture<T> target) {
        try {
            group.engine.callbacks.execute(() -> complete(target));
        } catch (RejectedExecutionException _) {
            // The operation and then the rank ended a moment ago, so this is the caller's thread, and no callback is on
            // yet.
            complete(target);
        }
    }

    private void complete(CompletableFuture<T> target) {
        try {
            throwIfFailed();
            target.complete(result());
        } catch (RuntimeException | Error thrown) {
            target.completeExceptionally(thrown);
        }
    }

    private boolean awaitUntil(long deadline) {
        if (!isDone()) {
            Driver driver = group.engine.driver;
            Driver.Outcome outcome =
                    group.engine.locked(() -> op.done ? Driver.Outcome.DONE : driver.await(op, deadline));
            if (outcome == Driver.Outcome.INTERRUPTED) {
                throw new CommAbortedException("an interrupt ended the wait for " + op.title() + ", which goes on");
            }
            if (outcome != Driver.Outcome.DONE) {
                return false;
            }
        }
        throwIfFailed();
        return true;
    }

    private void throwIfFailed() {
        Failure failure = op.failure;
        if (failure != null) {
            throw group.exceptionFor(failure, op.title());
        }
    }

    private synchronized T result() {
        T value = result.get();
        if (!resultKnown) {
            resultKnown = true;
            result = () -> value;
        }
        return value;
    }
}
