package io.p2pcomm.internal.engine;

import java.util.function.BooleanSupplier;

/** A wait for a state of the engine, which is tested under the lock whenever something has happened. */
final class Condition extends Op {
    final BooleanSupplier holds;

    Condition(BooleanSupplier holds) {
        this.holds = holds;
    }
}
