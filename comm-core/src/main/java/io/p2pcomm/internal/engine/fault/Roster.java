package io.p2pcomm.internal.engine.fault;

import io.p2pcomm.internal.engine.call.Failure;
import io.p2pcomm.internal.engine.call.Members;
import io.p2pcomm.internal.message.PeerLink;
import java.util.BitSet;
import java.util.List;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * The members of a group, by their ranks in it. It sends them notices, and knows which will certainly take no more part:
 * they left, aborted, or their process ended.
 */
public final class Roster {
    private final long context;
    private final List<PeerLink> links;
    private final Members members;
    private final @Nullable Failure[] departures;
    private final BitSet exited = new BitSet();
    private final BitSet left = new BitSet();

    /** The first collective that a member which left in good order did not complete, and that member's departure. */
    private long firstMissed = Long.MAX_VALUE;

    private @Nullable Failure firstToMiss;
    private boolean anyGone;

    /** @param links by rank of the job */
    public Roster(long context, Members members, List<PeerLink> links) {
        this.context = context;
        this.members = members;
        this.links = links;
        this.departures = new Failure[members.size()];
    }

    /** The number that keeps the group's traffic apart from every other group's. */
    public long context() {
        return context;
    }

    public Members members() {
        return members;
    }

    public void tell(int rank, Notice notice) {
        if (rank != members.rank()) {
            notice.sendOver(links.get(members.jobRank(rank)));
        }
    }

    public void tellAll(Notice notice) {
        for (int rank = 0; rank < members.size(); rank++) {
            tell(rank, notice);
        }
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

    public IntStream exited() {
        return exited.stream();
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
