package io.p2pcomm.internal.engine.progress;

/** How a wait ended. */
public enum WaitOutcome {
    DONE,
    TIMED_OUT,
    INTERRUPTED,
    /** Another thread called {@link Completion#releaseWaiter}. */
    RELEASED
}
