package io.p2pcomm.internal.transport;

import io.p2pcomm.internal.memory.Memory;

/**
 * Direct use of a link whose short frames lie in cells of shared memory. These are the link's own frames, in their
 * order, so calls here and on the link may be mixed. The thread that calls must hold the rank's lock.
 */
public interface SharedRing {
    long NOWHERE = 0;

    /** As {@link Link#write}, for a payload that fits in its frame's cell. */
    boolean writeInline(Frame frame, Memory payload, long offset);

    /** Looks up to so many times for the next frame, and returns whether it has come. A pause would add latency. */
    boolean awaitFrame(int looks);

    /** The length of the payload of the frame that has come. */
    int peekLength();

    /**
     * Returns the address of the payload of the frame that has come, if it has this header and lies in its cell;
     * otherwise {@link #NOWHERE}. It stays in the ring until {@link #consume}.
     */
    long peekInline(Frame expected);

    /** Gives the next frame's cell back to the peer. */
    void consume();

    /** Whether the peer sleeps and has news on this ring since the last call. Call after a full fence. */
    boolean peerNeedsWaking();
}
