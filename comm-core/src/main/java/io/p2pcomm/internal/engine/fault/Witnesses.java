package io.p2pcomm.internal.engine.fault;

import java.util.BitSet;

/** What a rank can learn of its peers' processes apart from its links, and what it tells its launcher. Peers are ranks of the job. */
public interface Witnesses {
    /** For ranks that are linked in memory. Nothing can cut such a link, so it closes only when its rank has ended. */
    Witnesses IN_MEMORY = _ -> true;

    /** Whether this rank sees for itself that the process of a peer has gone. */
    boolean seesGone(int peer);

    /** Whether the peer is another process of this host, so that each of the two can see the other go. */
    default boolean isNeighbour(int peer) {
        return false;
    }

    /** Whether a launcher has seen the peer end, before it had voted for any side without this rank. */
    default boolean launcherSawEnd(int peer) {
        return false;
    }

    /** Takes in what the launcher has said, and shows it that this rank is running. */
    default void poll() {}

    /** Tells the launcher that this rank is about to vote for a side without these peers. */
    default void recordLeftOut(BitSet peers) {}

    /** Whether the launcher will have all such records, even if this process ends now. */
    default boolean flushRecords() {
        return true;
    }

    /** Tells the launcher that a group has failed through a peer's fault, or with a peer of -1, through nobody's in particular. */
    default void blame(int peer, String failure) {}
}
