package io.p2pcomm.internal.engine;

import io.p2pcomm.CommAbortedException;
import io.p2pcomm.Request;
import io.p2pcomm.internal.engine.call.Failure;
import io.p2pcomm.internal.engine.call.GroupCall;
import io.p2pcomm.internal.engine.group.Group;
import io.p2pcomm.internal.engine.progress.Awaitable;
import io.p2pcomm.internal.engine.progress.Completion;
import io.p2pcomm.internal.engine.progress.Deadlines;
import io.p2pcomm.internal.engine.progress.ProgressLoop;
import io.p2pcomm.internal.engine.progress.WaitOutcome;
import java.time.Duration;
import java.time.Instant;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** The request of a call that went through its queue. */
public final class AsyncRequest<T extends @Nullable Object> implements Request<T> {
    private final Group group;
    private final GroupCall call;
    private final Awaitable end;
    private final Completion completion;
    private final ProgressLoop loop;
    private final Executor callbacks;
    private Supplier<T> result;
    private boolean resultKnown;
    private @Nullable CompletableFuture<T> future;

    /** Needs the rank's lock. The request is done at {@code end}, which is the call's own end or a later one. */
    AsyncRequest(
            Group group, GroupCall call, Awaitable end, Supplier<T> result, ProgressLoop loop, Executor callbacks) {
        this.loop = loop;
        this.callbacks = callbacks;
        this.group = group;
        this.call = call;
        this.end = end;
        this.completion = end.completion();
        this.result = result;
    }

    @Override
    public T await() {
        if (!awaitUntil(Deadlines.NEVER)) {
            throw new CommAbortedException("abortWait() ended the wait for " + call.title() + ", which goes on");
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
        loop.wakeUp();
    }

    @Override
    public boolean cancel() {
        if (isDone()) {
            return false;
        }
        loop.refuseReentry();
        return loop.locked(() -> group.tryCancel(call, "it was cancelled"));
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
            completion.whenDone(() -> callbacks.execute(() -> complete(made)));
        }
        return made;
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
            loop.refuseReentry();
            WaitOutcome outcome = loop.locked(() -> end.isDone() ? WaitOutcome.DONE : loop.await(end, deadline));
            if (outcome == WaitOutcome.INTERRUPTED) {
                throw new CommAbortedException("an interrupt ended the wait for " + call.title() + ", which goes on");
            }
            if (outcome != WaitOutcome.DONE) {
                return false;
            }
        }
        throwIfFailed();
        return true;
    }

    private void throwIfFailed() {
        Failure failure = call.failure();
        if (failure != null) {
            throw group.exceptionFor(failure, call.title());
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

    @Override
    public String toString() {
        Failure failure = isDone() ? call.failure() : null;
        String state = !isDone()
                ? "pending"
                : failure == null
                        ? "done"
                        : "failed: " + failure.toException(group.members(), "").getMessage();
        return "Request[" + call.title() + ", " + state + "]";
    }
}
