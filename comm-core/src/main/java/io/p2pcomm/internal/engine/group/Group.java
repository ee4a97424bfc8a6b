package io.p2pcomm.internal.engine.group;

import io.p2pcomm.CommException;
import io.p2pcomm.internal.engine.call.Collective;
import io.p2pcomm.internal.engine.call.Failure;
import io.p2pcomm.internal.engine.call.GroupCall;
import io.p2pcomm.internal.engine.call.Members;
import io.p2pcomm.internal.engine.call.Message;
import io.p2pcomm.internal.engine.call.Tally;
import io.p2pcomm.internal.engine.fault.Agreement;
import io.p2pcomm.internal.engine.fault.FailureDetector;
import io.p2pcomm.internal.engine.fault.FaultSink;
import io.p2pcomm.internal.engine.fault.GroupChannel;
import io.p2pcomm.internal.engine.fault.Notice;
import io.p2pcomm.internal.engine.fault.Roster;
import io.p2pcomm.internal.engine.progress.Deadlines;
import io.p2pcomm.internal.engine.stream.StreamRunner;
import io.p2pcomm.internal.jit.NotInlined;
import io.p2pcomm.internal.status.RankStatus;
import java.lang.foreign.MemorySegment;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Objects;
import java.util.Set;
import java.util.StringJoiner;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import org.slf4j.event.Level;

/**
 * What stands behind one communicator: some ranks of the job, their calls, and whether it still works. A group fails as a
 * whole and for good, and tells its members why. Failing and aborting can be repeated if an error breaks them off.
 */
public final class Group implements FaultSink {
    private static final Logger LOG = LoggerFactory.getLogger(Group.class);

    private final Lineage lineage;
    private final Members members;
    private final GroupChannel channel;
    private final Roster roster;
    private final Agreement agreement;
    private final CollectiveQueue collectives;
    private final MessageQueue messages;

    /** A subset counts towards its parent's. */
    private final Tally tally;

    /** The group whose shutdown or abort includes this one's. */
    private final @Nullable Group parent;

    private final Set<Group> children = new LinkedHashSet<>(0);

    /** For calls that are issued from now on. Any thread may set it. */
    private volatile long operationTimeoutNanos;

    /** What it was shrunk to. */
    private @Nullable Group successor;

    private @Nullable Failure failure;
    private String stateAtFailure = "";
    private boolean failing;
    private boolean failedFully;
    private volatile boolean failureThrown;
    private boolean aborted;
    private boolean abortedFully;
    private boolean shrunk;
    private long shrunkAt;
    private boolean closing;
    private boolean closed;

    /** Whether the registry has it among the groups to advance. It is kept here to spare each call a look-up. */
    boolean listed;

    Group(RankServices rank, Lineage lineage, Members members, @Nullable Group parent) {
        this.lineage = lineage;
        this.members = members;
        this.parent = parent;
        this.operationTimeoutNanos = parent != null
                ? parent.operationTimeoutNanos
                : Deadlines.nanos(rank.tuning().operationTimeout());
        this.channel = new GroupChannel(lineage.context(), members, rank.links());
        this.roster = new Roster(members);
        this.agreement = new Agreement(channel, roster, rank.detector());
        this.tally = parent != null && lineage.origin() == Lineage.Origin.SUBSET ? parent.tally : new Tally(members);
        this.collectives = new CollectiveQueue(rank, channel, roster, this, tally);
        this.messages = new MessageQueue(rank, channel, roster, this, tally);
        if (parent != null) {
            parent.children.add(this);
        }
    }

    public Members members() {
        return members;
    }

    public long context() {
        return lineage.context();
    }

    public @Nullable Group parent() {
        return parent;
    }

    public List<Group> children() {
        return List.copyOf(children);
    }

    public @Nullable Failure failure() {
        return failure;
    }

    /** How many collectives have succeeded. */
    public long completed() {
        return collectives.completed();
    }

    public boolean isIdle() {
        return collectives.isIdle() && messages.isIdle();
    }

    public boolean isAborted() {
        return aborted;
    }

    public boolean isClosing() {
        return closing;
    }

    public boolean isClosed() {
        return closed;
    }

    boolean isSubset() {
        return lineage.origin() == Lineage.Origin.SUBSET;
    }

    /** Whether a member that had completed only so many of the parent's collectives never made this group. */
    boolean wasSplitAfter(long completedInParent) {
        return lineage.splitSequence() >= completedInParent;
    }

    /** Returns -1 for a rank of the job that is no member. */
    int rankOf(int jobRank) {
        return members.rankOf(jobRank);
    }

    @Nullable
    Failure departureOf(int jobRank) {
        return roster.departure(rankOf(jobRank));
    }

    /** Whether every other member has left the group or the job, so that nothing more will come for it. */
    boolean isDeserted(FailureDetector detector) {
        return members.all().stream()
                .allMatch(rank ->
                        rank == members.rank() || detector.isDown(members.jobRank(rank)) || roster.hasLeft(rank));
    }

    /** How the survivors agree on who is left, once the group has {@linkplain #endForShrink ended for that}. */
    public Agreement agreement() {
        return agreement;
    }

    public void requireUsable() {
        requireOpen();
        if (failure != null) {
            throw exceptionFor(failure, "");
        }
    }

    public void requireOpen() {
        if (closing) {
            throw new IllegalStateException("the communicator has been shut down");
        }
    }

    /** Makes the exception for a caller; {@code during} names the call. Needs no lock. */
    public CommException exceptionFor(Failure why, String during) {
        if (why.equals(failure)) {
            failureThrown = true;
        }
        return why.toException(members, during);
    }

    /** The failure that no caller has been told of, through this group or its parent, if there is one. */
    public @Nullable Failure unreportedFailure() {
        boolean parentsOwn = isSubset() && parent != null && Objects.equals(failure, parent.failure);
        return failureThrown || parentsOwn ? null : failure;
    }

    /** Notes that the caller hears of the failure by another exception than {@link #exceptionFor}'s. */
    public void markFailureReported() {
        failureThrown = true;
    }

    /** Needs no lock. */
    public StreamRunner streams() {
        return collectives.streams();
    }

    /** Whether a member has gone without completing a collective that has been issued. */
    public boolean lacksMemberFor(Collective call) {
        return roster.anyGone() && roster.missedBy(call.sequence()) != null;
    }

    public ShortMessages shortMessages() {
        return messages.shortMessages();
    }

    public long operationTimeoutNanos() {
        return isSubset() && parent != null ? parent.operationTimeoutNanos : operationTimeoutNanos;
    }

    public void setOperationTimeoutNanos(long nanos) {
        operationTimeoutNanos = nanos;
    }

    void issue(GroupCall call) {
        call.timeOutAfter(operationTimeoutNanos());
        switch (call) {
            case Collective collective -> collectives.issue(collective);
            case Message message -> messages.issue(message);
        }
    }

    /** Does what the calls can without waiting, and returns how much. An exception here concerns this group alone. */
    @NotInlined
    int advance() {
        try {
            return failure != null ? 0 : collectives.advance() + messages.advance();
        } catch (RuntimeException thrown) {
            abort(thrown);
            return 1;
        }
    }

    /** Returns whether a call is waiting for a peer. */
    boolean sampleWaits(long now) {
        boolean collectiveWaits = collectives.sampleWait(now);
        return messages.sampleWait(now) || collectiveWaits;
    }

    long callsEnded() {
        return tally.calls();
    }

    /** The counts so far, with the waits that are still going on. */
    public Tally.Totals totals() {
        collectives.bookWait();
        messages.bookWait();
        return tally.totals();
    }

    /** Passes on the collective under way, a message, and a shrink that has yet to be decided. */
    public void reportCalls(Consumer<RankStatus.OpenCall> calls, long now) {
        collectives.reportCall(calls, now);
        messages.reportCall(calls, now);
        if (shrunk && agreement.decision() == null && !aborted && !closing) {
            long millis = (now - shrunkAt) / 1_000_000;
            calls.accept(new RankStatus.OpenCall(
                    "shrink",
                    true,
                    context(),
                    members.partOfJob(),
                    millis,
                    members.jobRanks(agreement.absent()),
                    false,
                    false,
                    "agreeing on who is left"));
        }
    }

    /** In a few words. Needs no lock, at the price of being a little out of date, so that a debugger can ask. */
    public String state() {
        Failure why = failure;
        return closed
                ? "shut down"
                : why != null ? "failed: " + why.toException(members, "").getMessage() : tally.calls() + " calls";
    }

    /** Checks for mismatches and timeouts. */
    public void tick(long now) {
        if (failure == null && !closed) {
            messages.tick(now);
        }
        if (failure == null && !closed) {
            collectives.tick(now);
        }
    }

    /** Takes back a call, if it is a receive that has not matched. Any other would leave peers in the middle of it. */
    public boolean tryCancel(GroupCall call, String reason) {
        if (call.isDone() || !(call instanceof Message message) || !message.isUnmatchedReceive()) {
            return false;
        }
        messages.cancel(message, ownAbort(reason, null));
        return true;
    }

    /** Ends a blocking call whose thread has been interrupted. */
    public void onInterrupt(GroupCall call) {
        String reason = "its thread was interrupted in " + call.title();
        if (!tryCancel(call, reason)) {
            (isSubset() && parent != null ? parent : this).abort(reason, null);
        }
    }

    /** Stops all use of memory that is about to be freed. */
    void onScopeClosed(MemorySegment.Scope scope) {
        GroupCall user = collectives.userOf(scope);
        if (user == null) {
            user = messages.cancelUsersOf(scope, ownAbort("its buffer was closed", null));
        }
        if (user != null) {
            abort("a buffer was closed while " + user.title() + " was using it", null);
        }
    }

    /** Takes a member's word on which collective it is in, or on who it holds to have survived. */
    void onNotice(int rank, Notice notice) {
        switch (notice.topic()) {
            case PROPOSED, DECIDED -> agreement.onNotice(rank, notice);
            default -> collectives.onNotice(rank, notice);
        }
    }

    /** Fails the calls that needed a member which has left in good order. See {@link Roster#markLeft}. */
    void onMemberLeft(int rank, long completed, boolean byExiting) {
        if (roster.markLeft(rank, completed, byExiting)) {
            messages.onDeparture();
            collectives.failIfMissed();
            warnSuccessor();
        }
    }

    /** Fails the group because a member has died or aborted. */
    void onMemberLost(int rank, Failure how) {
        if (roster.markLost(rank, how)) {
            fail(how);
            warnSuccessor();
        }
    }

    /** Notes what the group has been shrunk to. */
    public void succeedBy(Group shrunkTo) {
        successor = shrunkTo;
        shrunkTo.operationTimeoutNanos = operationTimeoutNanos;
        warnSuccessor();
    }

    /** A member that gave up in the middle of a shrink may have been counted in, and will never know the new group. */
    private void warnSuccessor() {
        for (int rank = 0; successor != null && rank < members.size(); rank++) {
            Failure how = roster.departure(rank);
            int newRank = successor.rankOf(members.jobRank(rank));
            if (how != null && newRank >= 0 && !agreement.hasDecided(rank)) {
                successor.onMemberLost(newRank, how);
            }
        }
    }

    /** Only the first failure counts. */
    @Override
    public void fail(Failure why) {
        if (failedFully || failing || closed) {
            return;
        }
        Failure first = failure == null ? why : failure;
        failure = first;
        failing = true;
        try {
            if (stateAtFailure.isEmpty()) {
                logFailure(first);
            }
            // First, so that whatever this rank does next, the others blame the culprit and not it.
            channel.tellAll(Notice.failed(context(), first, completed()));
            collectives.failAll(first);
            messages.failAll(first);
            for (Group child : children()) {
                if (child.isSubset()) {
                    child.fail(first);
                }
            }
            failedFully = true;
        } finally {
            failing = false;
        }
    }

    /** It is tried once, so that a logger which cannot work on a full heap does not hold up the abort. */
    private void logFailure(Failure why) {
        stateAtFailure = why.detail();
        stateAtFailure = describeNow();
        boolean wanted = why.kind() == Failure.Kind.SHRINKING
                || (why.kind() == Failure.Kind.ABORTED && why.culprit() == members.ownJobRank());
        LOG.atLevel(wanted ? Level.DEBUG : Level.WARN).log("{}", stateAtFailure);
    }

    @Override
    public void abort(Throwable thrown) {
        abort(thrown instanceof CommException ? String.valueOf(thrown.getMessage()) : thrown.toString(), thrown);
    }

    /** Fails the group and those made from it, and takes this rank out of whatever the others shrink them to. */
    public void abort(String reason, @Nullable Throwable cause) {
        if (abortedFully || closed) {
            return;
        }
        aborted = true;
        fail(ownAbort(reason, cause));
        channel.tellAll(Notice.of(Notice.Topic.ABORTED, context(), 0, reason));
        Agreement.View survivors = agreement.decision();
        if (survivors != null && successor == null) {
            // The others have counted this rank in, and it may never get to make the new group.
            Notice notice = Notice.of(
                    Notice.Topic.ABORTED,
                    Lineage.shrink(context(), survivors.alive()).context(),
                    0,
                    reason);
            survivors.alive().stream().forEach(rank -> channel.tell(rank, notice));
        }
        for (Group child : children()) {
            child.abort(reason, cause);
        }
        abortedFully = true;
    }

    private Failure ownAbort(String reason, @Nullable Throwable cause) {
        return new Failure(Failure.Kind.ABORTED, members.ownJobRank(), reason, cause);
    }

    /** Fails the group, unless it has failed, in a way that names the member whose leaving the shrink is about. */
    public void endForShrink() {
        shrunk = true;
        shrunkAt = System.nanoTime();
        Failure shrinking = new Failure(Failure.Kind.SHRINKING, members.ownJobRank(), "");
        fail(Objects.requireNonNullElse(roster.firstDeparture(), shrinking));
        markFailureReported();
    }

    public boolean wasShrunk() {
        return shrunk;
    }

    /** Refuses new calls. Those in flight go on. */
    public void beginClosing() {
        closing = true;
    }

    public void cancelUnmatchedReceives() {
        messages.cancelUnmatchedReceives(ownAbort("it shut down before a message came", null));
    }

    /** Tells the members that this rank has left. Its calls have all ended. */
    void finishClosing() {
        channel.tellAll(collectives.farewell());
        closed = true;
        collectives.close();
        messages.close();
        if (parent != null) {
            parent.children.remove(this);
        }
    }

    void forgetMailboxes() {
        collectives.forgetMailbox();
        messages.forgetMailbox();
    }

    /** Writes out the recent and current calls, as they were at the failure if there has been one. */
    public String describe() {
        return failure == null ? describeNow() : stateAtFailure;
    }

    private String describeNow() {
        StringJoiner lines = new StringJoiner("\n  ");
        String state = failure != null
                ? String.valueOf(failure.toException(members, "").getMessage())
                : closed ? "shut down" : "working";
        lines.add("rank " + members.rank() + " of " + members.size() + ": " + state);
        collectives.describe(lines::add);
        messages.describe(lines::add);
        return lines.toString();
    }

    /** Names the oldest call that has not ended. */
    public String describeUnfinished() {
        return collectives.isIdle() ? messages.describeUnfinished() : collectives.describeUnfinished();
    }
}
