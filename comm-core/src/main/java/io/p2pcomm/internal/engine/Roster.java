package io.p2pcomm.internal.engine;

import java.util.BitSet;
import org.jspecify.annotations.Nullable;

/** Which members of a group will certainly take no more part in it: they left, aborted, or their process ended. */
final class Roster {
    private final Group group;
    private final @Nullable Failure[] departures;
    private final BitSet exited = new BitSet();
    private final BitSet left = new BitSet();

    /** The first collective that somebody who left in good order did not complete, and who that was. */
    private long firstMissed = Long.MAX_VALUE;

    private @Nullable Failure firstToMiss;
    private boolean anyGone;

    Roster(Group group) {
        this.group = group;
        this.departures = new Failure[group.members().size()];
    }

    boolean anyGone() {
        return anyGone;
    }

    @Nullable
    Failure departure(int rank) {
        return departures[rank];
    }

    /** Whether the rank's process ended without shutting the group down. */
    boolean hasExited(int rank) {
        return exited.get(rank);
    }

    BitSet gone() {
        BitSet gone = new BitSet();
        for (int rank = 0; rank < departures.length; rank++) {
            gone.set(rank, departures[rank] != null);
        }
        return gone;
    }

    /** Notes a member that died or aborted. */
    void onLost(int rank, Failure how) {
        if (departures[rank] == null) {
            departures[rank] = how;
            anyGone = true;
            group.fail(how);
            warnSuccessor();
        }
    }

    /** A member that gave up in the middle of a shrink may have been counted in, and will never know the new group. */
    void warnSuccessor() {
        Group successor = group.successor;
        for (int rank = 0; successor != null && rank < departures.length; rank++) {
            Failure how = departures[rank];
            int newRank = successor.members().rankOf(group.members().jobRank(rank));
            if (how != null && newRank >= 0 && !group.agreement.hasDecided(rank)) {
                successor.roster.onLost(newRank, how);
            }
        }
    }

    /** Whether the rank has said its last about the group. */
    boolean hasLeft(int rank) {
        return left.get(rank);
    }

    /** Notes a member that went in good order, having completed so many collectives. Those may still end here. */
    void onLeft(int rank, long completed, boolean byExiting) {
        left.set(rank);
        if (departures[rank] != null) {
            return;
        }
        String how = byExiting ? "it exited without shutting down" : "it shut down in good order";
        Failure departure = new Failure(
                Failure.Kind.LEFT, group.members().jobRank(rank), how + ", before collective #" + completed);
        departures[rank] = departure;
        exited.set(rank, byExiting);
        anyGone = true;
        if (completed < firstMissed) {
            firstMissed = completed;
            firstToMiss = departure;
        }
        group.messages.onDeparture();
        warnSuccessor();
        failIfNeeded();
    }

    /** Fails the group if its current collective needs a member that has left, and says whether it did. */
    boolean failIfNeeded() {
        Collective call = group.collectives.current();
        if (call == null || firstToMiss == null || call.sequence < firstMissed) {
            return false;
        }
        group.fail(firstToMiss);
        return true;
    }

    /** The departure that a shrink of a group which has not failed is presumably about. */
    @Nullable
    Failure firstDeparture() {
        return firstToMiss;
    }
}
