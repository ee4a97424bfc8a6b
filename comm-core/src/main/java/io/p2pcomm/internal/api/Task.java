package io.p2pcomm.internal.api;

import io.p2pcomm.Request;
import io.p2pcomm.internal.engine.Group;
import io.p2pcomm.internal.engine.Transaction;
import java.util.function.Function;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** An operation that has a result, ready to be run on this thread or started. */
public record Task<T extends @Nullable Object>(Group group, Transaction op, Supplier<T> result) {
    public static Task<@Nullable Void> withoutResult(Group group, Transaction op) {
        return new Task<@Nullable Void>(group, op, () -> null);
    }

    public <R extends @Nullable Object> Task<R> map(Function<T, R> mapper) {
        return new Task<R>(group, op, () -> mapper.apply(result.get()));
    }

    public T run() {
        group.run(op);
        return result.get();
    }

    public Request<T> start() {
        return group.start(op, result);
    }
}
