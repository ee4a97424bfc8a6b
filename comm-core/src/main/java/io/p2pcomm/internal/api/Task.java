package io.p2pcomm.internal.api;

import io.p2pcomm.Request;
import io.p2pcomm.internal.engine.Communicator;
import io.p2pcomm.internal.engine.call.GroupCall;
import java.util.function.Function;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** An operation that has a result, ready to be run on this thread or started. */
public record Task<T extends @Nullable Object>(Communicator group, GroupCall op, Supplier<T> result) {
    public static Task<@Nullable Void> withoutResult(Communicator group, GroupCall op) {
        return new Task<@Nullable Void>(group, op, () -> null);
    }

    public <R extends @Nullable Object> Task<R> map(Function<T, R> mapper) {
        return new Task<R>(group, op, () -> mapper.apply(result.get()));
    }

    public T run() {
        return group.run(op, result);
    }

    public Request<T> start() {
        return group.start(op, result);
    }
}
