package io.p2pcomm.internal.engine.progress;

/** The work that a {@link ProgressLoop} drives. It is called with the rank's lock held, and may throw anything. */
public interface Progress {
    /** Advances everything a little, without waiting, and returns how much was done. */
    int turn();

    /** Reads the links that nothing is expected from too, and returns how much was done. */
    int sweep();

    /** Notes whom the calls are waiting for, as of a moment at which there was nothing to do. */
    void sampleWaits(long now);

    /** Does the slow duties, such as heartbeats and timeouts. */
    void tick();

    /** Wakes the peers that went to sleep before this rank's last writes and reads. */
    void wakePeers();

    /** Tells the peers on this host whether they have to wake this rank when they write to it. */
    void announceSleep(boolean sleeping);

    /** Whether some thread has to keep driving. */
    boolean hasWork();

    /** The longest sleep while work may advance without waking the poller, as a device's does; otherwise zero. */
    long pollNanos();

    /** Ends every call and tells the peers. If this throws it is called again, and goes on from where it was. */
    void abortAll(Throwable cause);

    /** Closes every link without another look at any caller's memory, for when {@link #abortAll} cannot be had. */
    void abandonLinks();
}
