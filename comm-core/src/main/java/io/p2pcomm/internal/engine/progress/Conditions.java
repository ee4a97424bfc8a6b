package io.p2pcomm.internal.engine.progress;

import java.util.ArrayList;
import java.util.List;
import java.util.function.BooleanSupplier;

/** The states of the engine that threads are waiting for, such as a group being idle. Needs the rank's lock. */
public final class Conditions {
    private final List<Condition> waiting = new ArrayList<>();

    public Conditions() {}

    public boolean isEmpty() {
        return waiting.isEmpty();
    }

    /** Ends the waits whose conditions now hold, and returns how many those were. */
    public int test() {
        int met = 0;
        for (int i = waiting.size() - 1; i >= 0; i--) {
            if (waiting.get(i).holds.getAsBoolean()) {
                waiting.remove(i).markDone();
                met++;
            }
        }
        return met;
    }

    Awaitable add(BooleanSupplier holds) {
        Condition condition = new Condition(holds);
        waiting.add(condition);
        return condition;
    }

    void remove(Awaitable condition) {
        waiting.remove(condition);
    }

    /** Ends every wait, as the engine is about to stop. */
    void releaseAll() {
        while (!waiting.isEmpty()) {
            waiting.removeLast().markDone();
        }
    }

    private static final class Condition extends Awaitable {
        final BooleanSupplier holds;

        Condition(BooleanSupplier holds) {
            this.holds = holds;
        }
    }
}
