package io.p2pcomm.internal.engine.exec;

import io.p2pcomm.internal.engine.call.Collective;

/** Takes one collective at a time from its start to its end. It never waits, and needs the rank's lock. */
public interface CollectiveRunner {
    void start(Collective call);

    /** Does what it can, and returns how much that was. */
    int advance();

    /** Whether the collective has yet to complete. */
    boolean isRunning();

    /** Stops this rank's use of the collective's buffers. The runner is of no more use afterwards. */
    void cancel();

    /** Says how far the collective has come. */
    String describe();
}
