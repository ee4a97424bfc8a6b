package io.p2pcomm.internal.engine.group;

import io.p2pcomm.internal.engine.call.Failure;
import io.p2pcomm.internal.engine.call.Members;
import io.p2pcomm.internal.engine.fault.Agreement;
import io.p2pcomm.internal.engine.fault.FailureDetector;
import io.p2pcomm.internal.engine.fault.Notice;
import io.p2pcomm.internal.engine.fault.Roster;
import io.p2pcomm.internal.status.RankStatus;
import java.util.Objects;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/** A group's one shrink: its survivors agree on who they are, and their new group learns of those that never reach it. */
public final class Shrink {
    private final Group group;
    private final Members members;
    private final Roster roster;
    private final Agreement agreement;

    /** What the group was shrunk to. */
    private @Nullable Group successor;

    private boolean begun;
    private long begunAt;

    Shrink(Group group, Members members, Roster roster, FailureDetector detector) {
        this.group = group;
        this.members = members;
        this.roster = roster;
        this.agreement = new Agreement(roster, detector);
    }

    /** Fails the group, unless it has failed, in a way that names the member whose leaving the shrink is about. */
    public void begin() {
        begun = true;
        begunAt = System.nanoTime();
        Failure shrinking = new Failure(Failure.Kind.SHRINKING, members.ownJobRank(), "");
        group.fail(Objects.requireNonNullElse(roster.firstDeparture(), shrinking));
        group.markFailureReported();
    }

    public boolean hasBegun() {
        return begun;
    }

    /** It takes other members' notices even before this rank has {@linkplain #begin begun}. */
    public Agreement agreement() {
        return agreement;
    }

    /** Notes what the group has been shrunk to. */
    public void endIn(Group shrunkTo) {
        successor = shrunkTo;
        shrunkTo.setOperationTimeoutNanos(group.operationTimeoutNanos());
        warnSuccessor();
    }

    /** A member that gave up in the middle of a shrink may have been counted in, and will never know the new group. */
    void warnSuccessor() {
        for (int rank = 0; successor != null && rank < members.size(); rank++) {
            Failure how = roster.departure(rank);
            int newRank = successor.rankOf(members.jobRank(rank));
            if (how != null && newRank >= 0 && !agreement.hasDecided(rank)) {
                successor.onMemberLost(newRank, how);
            }
        }
    }

    /** Tells the survivors of this rank's abort, if they have counted it in and it may never get to make the new group. */
    void withdraw(String reason) {
        Agreement.View survivors = agreement.decision();
        if (survivors != null && successor == null) {
            long context = Lineage.shrink(group.context(), survivors.alive()).context();
            Notice notice = Notice.of(Notice.Topic.ABORTED, context, 0, reason);
            survivors.alive().stream().forEach(rank -> roster.tell(rank, notice));
        }
    }

    /** Reports the shrink as an open call while the survivors have yet to agree. */
    void reportCall(Consumer<RankStatus.OpenCall> calls, long now) {
        if (begun && agreement.decision() == null && !group.isAborted() && !group.isClosing()) {
            calls.accept(new RankStatus.OpenCall(
                    "shrink",
                    true,
                    group.context(),
                    members.partOfJob(),
                    (now - begunAt) / 1_000_000,
                    members.jobRanks(agreement.absent()),
                    false,
                    false,
                    "agreeing on who is left"));
        }
    }

    /** A caller who keeps the old communicator must not keep every one that came after it. */
    void forgetSuccessor() {
        successor = null;
    }
}
