package io.p2pcomm.internal.engine.injection;

import java.util.Set;
import java.util.concurrent.ConcurrentSkipListSet;

/** Throws an error, once, when one of rank 0's threads passes a chosen step. {@link SteppingLoader} adds the steps. */
public final class Tripwire {
    static final Set<String> PASSED = new ConcurrentSkipListSet<>();

    private static volatile String target = "";
    private static volatile Thread caller;
    private static volatile boolean fired;

    private Tripwire() {}

    static void aimAt(String step) {
        target = step;
        fired = false;
    }

    static boolean hasFired() {
        return fired;
    }

    /** Runs rank 0's call, during which steps count on this thread and on the rank's background thread. */
    public static void during(Runnable call) {
        caller = Thread.currentThread();
        try {
            call.run();
        } finally {
            caller = null;
        }
    }

    public static void pass(String step) {
        Thread armed = caller;
        Thread current = Thread.currentThread();
        if (armed != null
                && !fired
                && (current.equals(armed) || current.getName().equals("p2pcomm-progress-0"))) {
            PASSED.add(step);
            if (step.equals(target)) {
                fired = true;
                throw new OutOfMemoryError("injected at " + step);
            }
        }
    }
}
