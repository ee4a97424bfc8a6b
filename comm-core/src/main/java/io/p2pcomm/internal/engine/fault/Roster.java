package io.p2pcomm.internal.engine.fault;

import io.p2pcomm.internal.engine.call.Failure;
import io.p2pcomm.internal.engine.call.Members;
import java.util.BitSet;
import org.jspecify.annotations.Nullable;

/** Which members of a group will certainly take no more part in it: they left, aborted, or their process ended. */
public final class Roster {
    private final Members members;
    private final @Nullable Failure[] departures;
    private final BitSet exited = new BitSet();
    private final BitSet left = new BitSet();

    /** The first collective that a member which left in good order did not complete, and that member's departure. */
    private long firstMissed = Long.MAX_VALUE;

    private @Nullable Failure firstToMiss;
    private boolean anyGone;

    public Roster(Members members) {
        this.members = members;
        this.departures = new Failure[members.size()];
    }

    public boolean anyGone() {
        return anyGone;
    }

    public @Nullable Failure departure(int rank) {
        return departures[rank];
    }

    /** Whether the rank's process ended without shutting the group down. */
    public boolean hasExited(int rank) {
        return exited.get(rank);
    }

    public boolean anyExited() {
        return !exited.isEmpty();
    }

    /** Whether the rank has said its last about the group. */
    public boolean hasLeft(int rank) {
        return left.get(rank);
    }

    BitSet gone() {
        BitSet gone = new BitSet();
        for (int rank = 0; rank < departures.length; rank++) {
            gone.set(rank, departures[rank] != null);
        }
        return gone;
    }

    /** Notes a member that died or aborted, and returns whether that is news. */
    public boolean markLost(int rank, Failure how) {
        if (departures[rank] != null) {
            return false;
        }
        departures[rank] = how;
        anyGone = true;
        return true;
    }

    /**
     * Notes a member that went in good order, having completed so many collectives. Those may still end here. Returns
     * whether it is news that the member is gone.
     */
    public boolean markLeft(int rank, long completed, boolean byExiting) {
        left.set(rank);
        String how = byExiting ? "it exited without shutting down" : "it shut down in good order";
        Failure departure =
                new Failure(Failure.Kind.LEFT, members.jobRank(rank), how + ", before collective #" + completed);
        if (!markLost(rank, departure)) {
            return false;
        }
        exited.set(rank, byExiting);
        if (completed < firstMissed) {
            firstMissed = completed;
            firstToMiss = departure;
        }
        return true;
    }

    /** The departure of a member that left without doing this collective, if there is one. */
    public @Nullable Failure missedBy(long sequence) {
        return sequence >= firstMissed ? firstToMiss : null;
    }

    /** The departure that a shrink of a group which has not failed is presumably about. */
    public @Nullable Failure firstDeparture() {
        return firstToMiss;
    }
}
