package io.p2pcomm.internal.engine.group;

import io.p2pcomm.CommException;
import io.p2pcomm.internal.engine.call.Collective;
import io.p2pcomm.internal.engine.call.Failure;
import io.p2pcomm.internal.engine.call.GroupCall;
import io.p2pcomm.internal.engine.call.Members;
import io.p2pcomm.internal.engine.call.Message;
import io.p2pcomm.internal.engine.call.Tally;
import io.p2pcomm.internal.engine.fault.FailureDetector;
import io.p2pcomm.internal.engine.fault.FaultSink;
import io.p2pcomm.internal.engine.fault.Notice;
import io.p2pcomm.internal.engine.fault.Roster;
import io.p2pcomm.internal.engine.local.ShortCollectives;
import io.p2pcomm.internal.engine.progress.Deadlines;
import io.p2pcomm.internal.engine.stream.StreamRunner;
import io.p2pcomm.internal.reduce.CustomOp;
import io.p2pcomm.internal.status.RankStatus;
import java.lang.ref.WeakReference;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.HashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.StringJoiner;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;
import java.util.function.Consumer;
import java.util.function.Predicate;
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

    private final Rank owner;
    private final Lineage lineage;
    private final Members members;
    private final Roster roster;
    private final Shrink shrink;
    private final CollectiveQueue collectives;
    private final MessageQueue messages;

    /** A subset counts towards its parent's. */
    private final Tally tally;

    /** The group whose shutdown or abort includes this one's. */
    private final @Nullable Group parent;

    private final Set<Group> children = new LinkedHashSet<>(0);

    /** For calls that are issued from now on. Any thread may set it. */
    private volatile long operationTimeoutNanos;

    private @Nullable Failure failure;
    private @Nullable FailureWatch watch;
    private String stateAtFailure = "";
    private boolean failing;
    private boolean failedFully;
    private volatile boolean failureThrown;
    private boolean aborted;
    private boolean abortedFully;
    private boolean closing;
    private boolean closed;

    /** Whether the rank has it among the groups to tick, and to poll. They are kept here to spare each call a look-up. */
    boolean listed;

    boolean polled;

    /** By the context of a set's first fence, how many fences this rank has begun with that set. */
    private final Map<Long, Long> fencesBegun = new HashMap<>(0);

    /** For a request, which may be kept for long after the group has gone. */
    private final WeakReference<Group> weakSelf = new WeakReference<>(this);

    Group(Rank rank, Lineage lineage, Members members, @Nullable Group parent) {
        this.owner = rank;
        this.lineage = lineage;
        this.members = members;
        this.parent = parent;
        this.operationTimeoutNanos = parent != null
                ? parent.operationTimeoutNanos
                : Deadlines.nanosOrEndless(rank.tuning.operationTimeout());
        this.roster = new Roster(lineage.context(), members, rank.links);
        this.shrink = new Shrink(this, members, roster, rank.detector);
        this.tally = parent != null && lineage.origin() == Lineage.Origin.SUBSET
                ? parent.tally
                : new Tally(members, rank.ledger);
        this.collectives = new CollectiveQueue(rank, lineage.origin(), roster, this, tally);
        this.messages = new MessageQueue(rank, roster, this, tally, () -> rank.turns.add(this));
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

    /**
     * Returns it and the groups that were made from it, however deep, each before its children. A group that fails the test
     * is left out with all below it.
     */
    public List<Group> family(Predicate<Group> included) {
        List<Group> family = new ArrayList<>();
        if (included.test(this)) {
            family.add(this);
        }
        for (int i = 0; i < family.size(); i++) {
            family.get(i).children.stream().filter(included).forEach(family::add);
        }
        return family;
    }

    public WeakReference<Group> weakly() {
        return weakSelf;
    }

    /**
     * Counts a fence among some of its ranks, and returns the lineage of the group to carry it. That group ends with its one
     * fence, so all that stays of a set is the count. Once a set's fence has failed, this gives the failed group's lineage.
     */
    public Lineage beginFence(BitSet ranks) {
        long key = Lineage.subset(context(), ranks, 0).context();
        long begun = fencesBegun.getOrDefault(key, 0L);
        Group previous = owner.find(Lineage.subset(context(), ranks, begun - 1).context());
        if (previous != null && previous.failure != null) {
            return previous.lineage;
        }
        fencesBegun.put(key, begun + 1);
        return Lineage.subset(context(), ranks, begun);
    }

    boolean isSpentSubset() {
        return isSubset() && failure == null && !closing && completed() > 0;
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
                .allMatch(rank -> rank == members.rank() || detector.isDown(members.jobRank(rank)) || hasLeft(rank));
    }

    /** A member may leave a group without ever having come to one of its fences. */
    private boolean hasLeft(int rank) {
        return roster.hasLeft(rank)
                || (isSubset() && parent != null && parent.roster.hasLeft(parent.rankOf(members.jobRank(rank))));
    }

    public Shrink shrink() {
        return shrink;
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

    /** Returns the future of its failure. Callers share one, until one of them completes or cancels it. */
    public CompletableFuture<CommException> watchForFailure(Executor callbacks) {
        Failure known = failure != null ? failure : watch != null ? watch.reported() : null;
        if (known != null) {
            return CompletableFuture.completedFuture(known.toException(members, ""));
        }
        if (closed) {
            CompletableFuture<CommException> cancelled = new CompletableFuture<>();
            cancelled.cancel(false);
            return cancelled;
        }
        if (watch == null) {
            watch = new FailureWatch(members, callbacks);
        }
        return watch.future();
    }

    /** Cancels that future if the group has closed without failing. The caller has just let go of the lock. */
    public void cancelFailureWatch() {
        if (closed && watch != null) {
            watch.cancel();
        }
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

    /** Queues a call, and does as much of it as can be done at once. */
    public void issue(GroupCall call) {
        queue(call);
        advance();
    }

    /** See {@link CollectiveQueue#runAtOnce}. */
    public boolean runAtOnce(Collective call) {
        askForTick();
        return collectives.runAtOnce(call);
    }

    /** See {@link CollectiveQueue#shortCalls}. It asks for a tick, which compares the eager calls that are left. */
    public @Nullable ShortCollectives shortCollectives() {
        askForTick();
        return collectives.shortCalls();
    }

    /** Both are queued first, as the group may fail in advancing, and would never end a call that came after that. */
    public void issueBoth(GroupCall first, GroupCall second) {
        queue(first);
        issue(second);
    }

    private void queue(GroupCall call) {
        askForTick();
        favour();
        call.assignTo(context(), operationTimeoutNanos());
        // Linking a switch on types would add milliseconds to a job's first call.
        if (call instanceof Collective collective) {
            collectives.issue(collective);
        } else {
            messages.issue((Message) call);
        }
    }

    void askForTick() {
        if (!listed) {
            owner.list(this);
        }
    }

    /** Has every turn of progress advance it, since a caller is about to wait for one of its calls. */
    public void favour() {
        owner.turns.favour(this);
    }

    boolean needsPolling() {
        return !collectives.isIdle() || messages.needsPolling();
    }

    /** Does what the calls can without waiting, and returns how much. An exception here concerns this group alone. */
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
        shrink.reportCall(calls, now);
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
        } else {
            unmapSlots();
        }
        Failure departure = roster.missedBy(completed());
        if (watch != null && departure != null && !closing) {
            watch.onDeparture(departure, now);
        }
    }

    /** Takes back what is lent through the slots, with few calls. The group has to fail next. */
    public void stopSlots() {
        collectives.stopSlots();
    }

    /** See {@link CollectiveQueue#unmapSlots}. */
    public void unmapSlots() {
        collectives.unmapSlots();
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

    /** Takes a member's word on which collective it is in, or on who it holds to have survived. */
    void onNotice(int rank, Notice notice) {
        askForTick();
        switch (notice.topic()) {
            case PROPOSED, DECIDED -> shrink.agreement().onNotice(rank, notice);
            default -> collectives.onNotice(rank, notice);
        }
    }

    /** Fails the calls that needed a member which has left in good order. See {@link Roster#markLeft}. */
    void onMemberLeft(int rank, long completed, boolean byExiting) {
        askForTick();
        if (roster.markLeft(rank, completed, byExiting)) {
            messages.onDeparture();
            collectives.failIfMissed();
            shrink.warnSuccessor();
        }
    }

    /** Fails the group because a member has died or aborted. */
    void onMemberLost(int rank, Failure how) {
        askForTick();
        if (roster.markLost(rank, how)) {
            fail(how);
            shrink.warnSuccessor();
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
            roster.tellAll(Notice.failed(context(), first, completed()));
            collectives.failAll(first);
            messages.failAll(first);
            for (Group child : children()) {
                if (child.isSubset()) {
                    child.fail(first);
                }
            }
            if (watch != null) {
                watch.report(first);
            }
            askForTick();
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
        boolean shared = why.kind() == Failure.Kind.MISMATCH || why.kind() == Failure.Kind.TIMEOUT;
        if (shared || (!wanted && why.culprit() != members.ownJobRank())) {
            // A program that catches the exception and exits with a status of its own is still not at fault.
            String message = String.valueOf(why.toException(members, "").getMessage());
            owner.detector.witnesses().blame(shared ? -1 : why.culprit(), message);
        }
        LOG.atLevel(wanted ? Level.DEBUG : Level.WARN).log("{}", stateAtFailure);
    }

    @Override
    public void abort(Throwable caught) {
        Throwable thrown = caught instanceof CustomOp.Threw operator ? operator.getCause() : caught;
        abort(thrown instanceof CommException ? String.valueOf(thrown.getMessage()) : thrown.toString(), thrown);
    }

    /** Fails the group and those made from it, and takes this rank out of whatever the others shrink them to. */
    public void abort(String reason, @Nullable Throwable cause) {
        List<Group> family = family(group -> !group.abortedFully && !group.closed);
        family.forEach(group -> group.abortAlone(reason, cause));
        family.forEach(group -> group.abortedFully = true);
    }

    private void abortAlone(String reason, @Nullable Throwable cause) {
        aborted = true;
        fail(ownAbort(reason, cause));
        roster.tellAll(Notice.of(Notice.Topic.ABORTED, context(), 0, reason));
        shrink.withdraw(reason);
    }

    private Failure ownAbort(String reason, @Nullable Throwable cause) {
        return new Failure(Failure.Kind.ABORTED, members.ownJobRank(), reason, cause);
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
        roster.tellAll(collectives.farewell());
        closed = true;
        askForTick();
        collectives.close();
        messages.close();
        if (parent != null) {
            parent.children.remove(this);
        }
    }

    /** Frees what is left of a group that is closed and {@linkplain #isDeserted deserted}. */
    void forget() {
        shrink.forgetSuccessor();
        collectives.forgetMailbox();
        messages.forgetMailbox();
    }

    /** Frees a forgotten group's ring of slots, and returns false if it has one that has to stay for now. */
    boolean tryToFreeSlots(FailureDetector detector) {
        // A member that fell silent or was cut off may be in the middle of reading it.
        boolean anySilent = collectives.hasRing()
                && members.all().stream()
                        .filter(rank -> !roster.hasLeft(rank))
                        .anyMatch(rank -> detector.mayBeRunningApart(members.jobRank(rank)));
        if (!anySilent) {
            collectives.freeSlots();
        }
        return !anySilent;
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
