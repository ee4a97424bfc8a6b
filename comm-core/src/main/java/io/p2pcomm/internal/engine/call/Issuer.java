package io.p2pcomm.internal.engine.call;

import io.p2pcomm.ReduceOp;
import io.p2pcomm.internal.memory.Buffer;
import io.p2pcomm.internal.schedule.Operation;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/**
 * Takes a collective whose arguments have been checked, and runs it, starts it or queues it on a stream.
 *
 * @param <R> what the caller gets back, such as a request
 */
public interface Issuer<R extends @Nullable Object> {
    /** Returns an issuer that fills in a new call each time, and hands it to a function. */
    static <R> Issuer<R> of(Members members, Function<Collective, R> start) {
        return new Issuer<>() {
            @Override
            public Members members() {
                return members;
            }

            @Override
            public R issue(Collective call) {
                return start.apply(call);
            }
        };
    }

    Members members();

    /** Returns a call to fill in and {@link #issue}. */
    default Collective blankCall() {
        return new Collective();
    }

    R issue(Collective call);

    /**
     * Issues a call that has no further arguments than these.
     *
     * @param count that of each member's block; or, if there are {@code counts}, their checksum
     * @param counts that of each member's block, if they may differ; otherwise {@link Collective#NO_COUNTS}
     */
    default R issue(
            Verb verb,
            Operation operation,
            long count,
            long[] counts,
            int root,
            @Nullable Buffer send,
            @Nullable Buffer recv,
            @Nullable ReduceOp op,
            boolean inPlace) {
        return issue(blankCall().fill(verb, operation, count, counts, root, send, recv, op, inPlace));
    }
}
