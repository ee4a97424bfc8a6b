package io.p2pcomm.internal.engine.group;

import io.p2pcomm.CommException;
import io.p2pcomm.internal.engine.call.Failure;
import io.p2pcomm.internal.engine.call.Members;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;
import org.jspecify.annotations.Nullable;

/** The future by which a program hears that a group has failed, without making a call. Needs the rank's lock. */
final class FailureWatch {
    /** The ranks of a job that ends well leave one after another, and the first to go is no news to the others. */
    private static final long DEPARTURE_GRACE_NANOS = 1_000_000_000;

    private final Members members;
    private final Executor callbacks;
    private CompletableFuture<CommException> future = new CompletableFuture<>();
    private @Nullable Failure reported;
    private @Nullable Long departureSeenAt;

    FailureWatch(Members members, Executor callbacks) {
        this.members = members;
        this.callbacks = callbacks;
    }

    CompletableFuture<CommException> future() {
        if (future.isDone()) {
            // A caller has ended it, as by orTimeout(), and later callers must not take that for a failure.
            future = new CompletableFuture<>();
        }
        return future;
    }

    @Nullable
    Failure reported() {
        return reported;
    }

    /** Called at each tick once the next collective is bound to fail, because a member has left in good order. */
    void onDeparture(Failure departure, long now) {
        if (departureSeenAt == null) {
            departureSeenAt = now;
        }
        if (now - departureSeenAt >= DEPARTURE_GRACE_NANOS) {
            report(departure);
        }
    }

    /** Only the first report counts. */
    void report(Failure failure) {
        if (reported == null) {
            CommException exception = failure.toException(members, "");
            CompletableFuture<CommException> current = future;
            callbacks.execute(() -> current.complete(exception));
            reported = failure;
        }
    }

    /** For a closed group. The program's callbacks run on this thread, so it must not hold the lock. */
    void cancel() {
        if (reported == null) {
            future.cancel(false);
        }
    }
}
