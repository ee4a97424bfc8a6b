package io.p2pcomm.internal.message;

import io.p2pcomm.internal.transport.Frame;

/** All that the engine does to a peer's links beside messages. {@link Peer} is the real one, and tests play others. */
public interface PeerLink {
    /** Sends one of the engine's notices, in order with the messages. */
    void tell(Frame notice, byte[] payload);

    /** Sends a notice that must get there even if this process ends at once with the ring full. It may come twice. */
    void tellUrgently(Frame notice, byte[] payload);

    /** Shows the peer that this rank is alive. If the link is full, the frames on their way show that as well. */
    void heartbeat();

    /** Whether anything came since the last call. */
    boolean takeHeard();

    /**
     * Stops listening to a peer that may still be running, and leaves it a last notice. The connection stays open, or
     * the peer would take this rank for one that has exited. Its transfers have been cancelled.
     *
     * @return whether the link had room for the notice
     */
    boolean evict(Frame notice, byte[] payload);

    /** Lets go of a peer that is gone. Its transfers have ended or been cancelled. */
    void disconnect();
}
