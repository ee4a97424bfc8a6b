package io.p2pcomm.internal.transport;

import io.p2pcomm.internal.memory.Memory;
import org.jspecify.annotations.Nullable;

/** Takes what a link receives. Called under the rank's lock; never throws. */
public interface FrameSink {
    long NOWHERE = 0;

    /** A whole frame, whose payload is valid for this call only. */
    void onFrame(Frame frame, Memory payload, long offset);

    /**
     * Offers to put a payload that has not come yet straight where it belongs. If this returns an address and not
     * {@link #NOWHERE}, {@link #onLanded} follows in place of {@link #onFrame}.
     */
    long landing(Frame frame);

    /** The same for a destination in Java's heap, which has no address. Returns exactly the payload's place, or null. */
    default @Nullable Memory landingInArray(Frame frame) {
        return null;
    }

    void onLanded(Frame frame);

    /** Part of a frame came, so the peer is alive. */
    void onActivity();

    /** Nothing more will come. */
    void onEnd(Ending ending, String detail);

    /** This rank could not read or write, as its heap was full or a buffer was not there. The peer is not to blame. */
    void onFault(Throwable fault);

    enum Ending {
        /** The link was closed: by the peer, by its death, or by something between the two ranks. */
        CLOSED,
        /** The link carried nonsense. */
        BROKEN,
        /** The peer gave up on this rank, and the last frame may have been overwritten while it was read. */
        SEVERED
    }
}
