package io.p2pcomm.internal.engine.fault;

/** All that the engine does to a peer's links beside messages. Peers are ranks of the job. */
public interface PeerLinks {
    /** Sends a notice, in order with the messages. */
    void tell(int peer, Notice notice);

    void heartbeat(int peer);

    /** Whether anything came from the peer since the last call. */
    boolean takeHeard(int peer);

    /** Stops listening to a peer that may still be running. Returns whether its link had room for the notice. */
    boolean evict(int peer, Notice why);

    /** Lets go of a peer that is gone. */
    void disconnect(int peer);
}
