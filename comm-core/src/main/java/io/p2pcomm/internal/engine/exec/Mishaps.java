package io.p2pcomm.internal.engine.exec;

import io.p2pcomm.internal.message.Envelope;

/** Hears what goes wrong in the middle of a link's work, so it should only take note. */
public interface Mishaps {
    /** A receive of {@code expectedBytes} has matched a message that is not the one it meant. */
    void onUnexpected(Envelope message, long expectedBytes);

    /** The caller's operator has thrown, so the result is wrong. */
    void onOperatorFailed(Throwable thrown);
}
