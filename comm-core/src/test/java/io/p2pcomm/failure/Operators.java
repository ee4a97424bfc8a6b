package io.p2pcomm.failure;

import static java.lang.foreign.ValueLayout.JAVA_LONG_UNALIGNED;

import io.p2pcomm.ReduceOp;
import java.util.concurrent.atomic.AtomicBoolean;

/** A caller's operator runs in the middle of a message, which lets a test put a fault exactly there. */
final class Operators {
    private Operators() {}

    /** A sum of longs that first does something else, once. */
    static ReduceOp sum(Runnable atFirstUse) {
        AtomicBoolean used = new AtomicBoolean();
        return ReduceOp.of("sum", (_, left, right, into) -> {
            if (!used.getAndSet(true)) {
                atFirstUse.run();
            }
            for (long at = 0; at < into.byteSize(); at += Long.BYTES) {
                into.set(
                        JAVA_LONG_UNALIGNED,
                        at,
                        left.get(JAVA_LONG_UNALIGNED, at) + right.get(JAVA_LONG_UNALIGNED, at));
            }
        });
    }
}
