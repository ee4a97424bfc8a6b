package io.p2pcomm.internal.cuda;

import io.p2pcomm.CommException;
import java.util.List;

/** After a device fault every driver call fails, yet the hold on the context, which frees the rest, must still go. */
final class Cleanup {
    private Cleanup() {}

    /** Runs every step, then throws the first failure. */
    static void runAll(List<Runnable> steps) {
        CommException first = null;
        for (Runnable step : steps) {
            try {
                step.run();
            } catch (CommException e) {
                first = first == null ? e : first;
            }
        }
        if (first != null) {
            throw first;
        }
    }
}
