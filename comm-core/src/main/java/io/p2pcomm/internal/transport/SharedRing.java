package io.p2pcomm.internal.transport;

import io.p2pcomm.internal.memory.Memory;

/**
 * Direct use of a link whose short frames lie in cells of shared memory. These are the link's own frames, in their
 * order, so calls here and on the link may be mixed. The thread that calls must hold the rank's lock.
 */
public interface SharedRing {

    /** The address of the word that changes when the next frame comes. */
    long nextFlag();

    /** The length of the next frame's payload, from the value of its flag; or -1 if it has not come. */
    int lengthOfNext(long flag);

    /**
     * Takes the frame that has come, if it has this header, and copies its payload. Otherwise the frame stays in the ring,
     * for the link to deliver.
     */
    boolean take(Frame expected, Memory into);

    /** Whether anything was written or read since the last {@link #peerNeedsWaking}. */
    boolean hasNews();

    /** Whether the peer sleeps and has news on this ring since the last call. Call after a full fence. */
    boolean peerNeedsWaking();
}
