package io.p2pcomm.internal.engine;

import io.p2pcomm.CommAbortedException;
import io.p2pcomm.Request;
import io.p2pcomm.internal.engine.call.Failure;
import io.p2pcomm.internal.engine.call.GroupCall;
import io.p2pcomm.internal.engine.call.Members;
import io.p2pcomm.internal.engine.group.Group;
import io.p2pcomm.internal.engine.progress.Awaitable;
import io.p2pcomm.internal.engine.progress.Completion;
import io.p2pcomm.internal.engine.progress.Deadlines;
import io.p2pcomm.internal.engine.progress.ProgressLoop;
import io.p2pcomm.internal.engine.progress.WaitOutcome;
import java.lang.ref.WeakReference;
import java.time.Duration;
import java.time.Instant;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** The request of a call that went through its queue. */
public final class AsyncRequest<T extends @Nullable Object> implements Request<T> {
    // Weak, so that a request which is kept does not keep the engine. They are there as long as the call can still end.
    private final WeakReference<Group> group;
    private final WeakReference<ProgressLoop> loop;

    private final Members members;
    private final GroupCall call;
    private final Awaitable end;
    private final Completion completion;
    private final Executor callbacks;
    private Supplier<T> result;
    private boolean resultKnown;
    private @Nullable CompletableFuture<T> future;

    /** Needs the rank's lock. The request is done at {@code end}, which is the call's own end or a later one. */
    AsyncRequest(
            Group group, GroupCall call, Awaitable end, Supplier<T> result, ProgressLoop loop, Executor callbacks) {
        this.loop = loop.weakly();
        this.callbacks = callbacks;
        this.group = group.weakly();
        this.members = group.members();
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
        ProgressLoop live = loop.get();
        if (live != null) {
            live.wakeUp();
        }
    }

    @Override
    public boolean cancel() {
        ProgressLoop live = loop.get();
        Group owner = group.get();
        if (isDone() || live == null || owner == null) {
            return false;
        }
        live.refuseReentry();
        return live.locked(() -> owner.tryCancel(call, "it was cancelled"));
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
        ProgressLoop live = loop.get();
        if (live != null && !isDone()) {
            live.refuseReentry();
            WaitOutcome outcome = live.locked(() -> end.isDone() ? WaitOutcome.DONE : drive(live, deadline));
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

    private WaitOutcome drive(ProgressLoop live, long deadline) {
        Group owner = group.get();
        if (owner != null) {
            owner.favour();
        }
        return live.await(end, deadline);
    }

    private void throwIfFailed() {
        Failure failure = call.failure();
        if (failure != null) {
            Group owner = group.get();
            throw owner != null
                    ? owner.exceptionFor(failure, call.title())
                    : failure.toException(members, call.title());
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
                        : "failed: " + failure.toException(members, "").getMessage();
        return "Request[" + call.title() + ", " + state + "]";
    }
}
