package io.p2pcomm.internal.engine.group;

import io.p2pcomm.ReduceOp;
import io.p2pcomm.internal.collective.Planner;
import io.p2pcomm.internal.engine.call.CallLedger;
import io.p2pcomm.internal.engine.call.Collective;
import io.p2pcomm.internal.engine.call.Failure;
import io.p2pcomm.internal.engine.call.Members;
import io.p2pcomm.internal.engine.call.Signatures;
import io.p2pcomm.internal.engine.call.Tally;
import io.p2pcomm.internal.engine.call.WaitClock;
import io.p2pcomm.internal.engine.exec.CollectiveRunner;
import io.p2pcomm.internal.engine.exec.ExecutionResources;
import io.p2pcomm.internal.engine.exec.HostBounce;
import io.p2pcomm.internal.engine.exec.Mishaps;
import io.p2pcomm.internal.engine.exec.PhaseRunner;
import io.p2pcomm.internal.engine.exec.ScheduleRunner;
import io.p2pcomm.internal.engine.fault.CallHistory;
import io.p2pcomm.internal.engine.fault.FaultSink;
import io.p2pcomm.internal.engine.fault.MismatchDetector;
import io.p2pcomm.internal.engine.fault.Notice;
import io.p2pcomm.internal.engine.fault.Roster;
import io.p2pcomm.internal.engine.fault.WaitWarning;
import io.p2pcomm.internal.engine.local.ShortCollectives;
import io.p2pcomm.internal.engine.local.SlotRunner;
import io.p2pcomm.internal.engine.local.SlotSetup;
import io.p2pcomm.internal.engine.local.SlotSteps;
import io.p2pcomm.internal.engine.progress.Core;
import io.p2pcomm.internal.engine.progress.DeferredEvents;
import io.p2pcomm.internal.engine.stream.StreamRunner;
import io.p2pcomm.internal.message.CollectiveMailbox;
import io.p2pcomm.internal.message.Envelope;
import io.p2pcomm.internal.message.Messenger;
import io.p2pcomm.internal.reduce.BuiltInOp;
import io.p2pcomm.internal.reduce.CustomOp;
import io.p2pcomm.internal.status.RankStatus;
import io.p2pcomm.internal.transport.Link;
import io.p2pcomm.internal.transport.shm.Hub;
import io.p2pcomm.internal.transport.shm.SlotLayout;
import io.p2pcomm.internal.transport.shm.SlotRings;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * The collectives of one group, which run one at a time in the order of their issue. That keeps scratch space bounded
 * however many are in flight, and lets a peer's messages match by order alone.
 */
final class CollectiveQueue implements Mishaps {
    private static final int MAX_OPERATORS = 4096;
    private static final int SHOWN = 8;

    private final Members members;
    private final Roster roster;
    private final FaultSink faults;
    private final Messenger messenger;
    private final DeferredEvents events;
    private final Signatures signatures;
    private final CallLedger ledger;
    private final Planner planner;
    private final boolean forcesAlgorithms;
    private final CollectiveMailbox mailbox;
    private final CallHistory history = new CallHistory();
    private final ScheduleRunner schedules;
    private final @Nullable SlotSetup slots;
    private final PhaseRunner phases;
    private final HostBounce bounce;
    private final StreamRunner streams;
    private final MismatchDetector mismatches;
    private final WaitWarning warning;
    private final Tally tally;
    private final WaitClock waits;
    private final ArrayDeque<Collective> queued = new ArrayDeque<>(0);
    private final Map<String, Integer> announcedOperators = new HashMap<>();

    /** The oldest unfinished collective, while {@link #hasHead}. It is kept afterwards, as the next is often the same. */
    private Collective head = new Collective();

    /** Whichever of the three runs the head, once that has {@link #started}. */
    private CollectiveRunner runner;

    /** These two are null until a collective has gone through the slots. */
    private @Nullable SlotSteps steps;

    private @Nullable ShortCollectives shortCalls;

    private boolean hasHead;
    private boolean started;
    private long forgottenAt;

    CollectiveQueue(Rank rank, Lineage.Origin origin, Roster roster, FaultSink faults, Tally tally) {
        Tuning tuning = rank.tuning;
        this.members = roster.members();
        this.roster = roster;
        this.faults = faults;
        this.messenger = rank.execution.messenger();
        this.events = rank.execution.events();
        this.signatures = rank.signatures;
        this.ledger = rank.ledger;
        this.planner = tuning.plannerFor(members);
        this.forcesAlgorithms = !tuning.forced().isEmpty();
        this.mailbox = messenger.collectiveMailbox(roster.context());
        this.schedules = new ScheduleRunner(rank.execution, members, planner, mailbox, this);
        this.mismatches = new MismatchDetector(roster, history, mailbox, signatures, events, faults);
        // A program may fence any number of subsets, and never closes one.
        this.slots =
                origin == Lineage.Origin.SUBSET ? null : slotSetup(rank.execution, rank.core, tuning.crowdedAnywhere());
        this.phases = new PhaseRunner(rank.execution, members, schedules, slots);
        this.bounce = new HostBounce(rank.execution, phases, members.rank());
        this.streams = new StreamRunner(phases, events, planner);
        this.runner = phases;

        this.warning = new WaitWarning(roster, tuning.observation().warnAfter());
        this.tally = tally;
        this.waits = new WaitClock(tally);
        if (slots != null && origin == Lineage.Origin.JOINING) {
            slots.offerAtOnce();
        }
    }

    private @Nullable SlotSetup slotSetup(ExecutionResources shared, Core core, boolean crowded) {
        Hub hub = shared.hub();
        int size = members.size();
        if (hub == null || size == 1 || size > SlotLayout.MAX_MEMBERS || !planner.isOnOneHost()) {
            return null;
        }
        List<Link> links = new ArrayList<>(size);
        for (int member = 0; member < size; member++) {
            links.add(messenger.peer(members.jobRank(member)).link());
        }
        SlotRings rings = new SlotRings(hub, links, members.rank());
        return new SlotSetup(roster, rings, () -> {
            SlotSteps opened = new SlotSteps(rings, mismatches, tally, core, members.rank(), size);
            steps = opened;
            shortCalls = new ShortCollectives(opened, shared.reducer(), hub.copier(), shared.copier(), history, tally);
            return new SlotRunner(opened, shared.reducer(), hub.copier(), shared.copier(), crowded);
        });
    }

    boolean isIdle() {
        return !hasHead && streams.isDrained();
    }

    StreamRunner streams() {
        return streams;
    }

    /** How many have succeeded. */
    long completed() {
        return history.completed();
    }

    /** Whether nothing is out of the ordinary, so that a blocking call may pass the queue by. */
    private boolean isClear() {
        return !hasHead && !forcesAlgorithms && !roster.anyGone() && !events.any() && !ledger.isRecorded();
    }

    /** Returns null if the group has no slots yet, or its next call must not pass the queue by. */
    @Nullable
    ShortCollectives shortCalls() {
        return isClear() ? shortCalls : null;
    }

    /**
     * Takes a blocking call straight through the slots, so that it is never queued, and returns whether it has ended. If not,
     * as when a member is late, it has to be {@linkplain #issue issued} next, and goes on from where it is.
     */
    boolean runAtOnce(Collective call) {
        SlotRunner direct = phases.slots();
        ReduceOp op = call.reduceOp();
        if (direct == null
                || !isClear()
                || call.isOnDevice()
                || call.sequel() != null
                || op instanceof CustomOp
                || op == BuiltInOp.AVG) {
            return false;
        }
        call.stamp(nextSequence(), -1, Signatures.operatorCode(op));
        if (!direct.runAtOnce(call)) {
            return false;
        }
        history.addCompleted(call.signature(), call.signedCount());
        tally.addCall(direct.bytesSent(), direct.bytesReceived());
        call.releaseArguments(false);
        return true;
    }

    private long nextSequence() {
        return history.begun() + queued.size();
    }

    void issue(Collective call) {
        ReduceOp op = call.reduceOp();
        int operator = op instanceof CustomOp custom ? announce(custom) : Signatures.operatorCode(op);
        call.stamp(nextSequence(), forcesAlgorithms ? planner.forcedOrdinal(call.signedOperation()) : -1, operator);
        ledger.begin(call);
        if (hasHead) {
            queued.add(call);
        } else {
            promote(call);
        }
    }

    /** Tells the members an operator's name, once, so that their errors can show it. Returns its code. */
    private int announce(CustomOp op) {
        Integer known = announcedOperators.get(op.label());
        if (known != null) {
            return known;
        }
        int code = Signatures.operatorCode(op);
        if (announcedOperators.size() < MAX_OPERATORS) {
            announcedOperators.put(op.label(), code);
            signatures.learn(code, op.label());
            roster.tellAll(Notice.of(Notice.Topic.OPERATOR, roster.context(), code, op.label()));
        }
        return code;
    }

    private void promote(Collective call) {
        // Storing a reference costs a garbage collector's barrier, and blocking calls reuse one object.
        if (head != call) {
            head = call;
        }
        hasHead = true;
        started = false;
        history.add(call.sequence(), call.signature(), call.signedCount());
    }

    /** Returns how much was done. */
    int advance() {
        int work = 0;
        while (hasHead) {
            Collective call = head;
            if (!started) {
                if (roster.anyGone() && failIfMissed()) {
                    return 1;
                }
                if (call.isOnDevice() && !call.buffersReady()) {
                    return work;
                }
                started = true;
                chooseRunner(call);
                runner.start(call);
            }
            work += runner.advance();
            if (runner.isRunning() || events.isUrgent() || !hasHead) {
                return work;
            }
            end(call, null);
            if (call.followsFlags()) {
                streams.onSucceeded();
            }
            history.onCompleted();
            hasHead = false;
            if (!queued.isEmpty()) {
                promote(queued.remove());
            }
            work++;
        }
        return work;
    }

    private void end(Collective call, @Nullable Failure outcome) {
        waits.stop();
        phases.countCall(tally);
        if (call.isRecorded() && started && !call.followsFlags()) {
            call.ranBy(phases.algorithm());
        }
        ledger.end(call, roster.context(), members, outcome);
    }

    /** Returns whether the collective under way is waiting for a peer. */
    boolean sampleWait(long now) {
        return hasHead && waits.sample(head, addLate(waits.awaited()), now);
    }

    /** Adds the ranks of the job that the collective waits for, and returns whether they are known not to have arrived. */
    private boolean addLate(BitSet jobRanks) {
        if (mismatches.knowsArrivals(head)) {
            mismatches.addMissing(jobRanks);
        }
        boolean certain = !jobRanks.isEmpty();
        if (!certain) {
            phases.addLate(jobRanks);
        }
        return certain;
    }

    void bookWait() {
        waits.bookSoFar();
    }

    void reportCall(Consumer<RankStatus.OpenCall> calls, long now) {
        if (hasHead) {
            BitSet late = new BitSet();
            if (!addLate(late)) {
                late.or(members.jobRanks(phases.awaited()));
            }
            long millis = head.wasSeen() ? head.nanosWaited(now) / 1_000_000 : 0;
            calls.accept(new RankStatus.OpenCall(
                    head.title(),
                    true,
                    roster.context(),
                    members.partOfJob(),
                    millis,
                    late,
                    false,
                    false,
                    describeHead()));
        }
    }

    @SuppressWarnings("ReferenceEquality") // The comparison only spares a store.
    private void chooseRunner(Collective call) {
        CollectiveRunner next =
                call.followsFlags() ? streams : call.isOnDevice() && bounce.suits(call) ? bounce : phases;
        if (runner != next) {
            runner = next;
        }
    }

    /** Fails the group if the current collective needs a member that has left, and says whether it did. */
    boolean failIfMissed() {
        Failure departure = hasHead ? roster.missedBy(head.sequence()) : null;
        if (departure != null) {
            faults.fail(departure);
        }
        return departure != null;
    }

    @Override
    public void onUnexpected(Envelope message, long expectedBytes) {
        mismatches.onUnexpected(message, expectedBytes);
    }

    @Override
    public void onOperatorFailed(Throwable thrown) {
        events.addUrgent(() -> faults.abort(thrown));
    }

    /** Takes a member's word on which collective it is in, or on its slots. */
    void onNotice(int rank, Notice notice) {
        switch (notice.topic()) {
            case WAITING -> mismatches.onWaiting(rank, notice);
            case ARRIVED -> mismatches.onArrived(rank, notice.tag());
            case WARNED -> warning.onWarned(System.nanoTime());
            case SLOTS -> {
                if (slots != null) {
                    slots.onOffer(rank, notice.tag());
                }
            }
            default -> mismatches.onLeft(rank, notice);
        }
    }

    void tick(long now) {
        mismatches.compareWithPeers();
        if (steps != null) {
            steps.compareAllPosted();
        }
        if (!hasHead && roster.missedBy(nextSequence()) != null) {
            unmapSlots();
        }
        if (hasHead) {
            mismatches.watch(head, phases.awaited(), now);
            if (hasHead && mismatches.knowsArrivals(head)) {
                warning.watch(head, mismatches.missing(), now);
            }
        } else if (forgottenAt != history.completed()) {
            forgottenAt = history.completed();
            schedules.forgetBuffers();
        }
    }

    /** Ends every call. If that is broken off it can be repeated: a call leaves the queue only once it has ended. */
    void failAll(Failure why) {
        if (hasHead) {
            runner.cancel();
            end(head, why);
            hasHead = false;
        }
        for (; !queued.isEmpty(); queued.remove()) {
            ledger.end(queued.element(), roster.context(), members, why);
            tally.addCall(0, 0);
        }
        close();
    }

    /** The notice that this rank has left the group, with what it called last. */
    Notice farewell() {
        return history.summary(Notice.Topic.LEFT, roster.context());
    }

    /** Drops the messages that have come, and all that come later. */
    void close() {
        phases.cancel();
        streams.close();
        schedules.forgetBuffers();
        messenger.close(mailbox);
    }

    /**
     * Lets go of the members' slots, which keep all their shared memory alive. It is for when no collective can succeed
     * any more, and not for the middle of a step.
     */
    void unmapSlots() {
        if (slots != null) {
            phases.cancel();
            slots.close();
        }
    }

    /** Takes back what is lent through the slots, with few calls, as the stack may be nearly full. */
    void stopSlots() {
        SlotRunner direct = phases.slots();
        if (direct != null) {
            direct.cancel();
        }
    }

    boolean hasRing() {
        return slots != null && slots.hasRing();
    }

    /** For when no member can read this rank's slots any more. */
    void freeSlots() {
        if (slots != null) {
            slots.free();
        }
    }

    /** For when no member will send anything more. */
    void forgetMailbox() {
        messenger.forget(mailbox);
    }

    /** Writes a line for each recent collective. */
    void describe(Consumer<String> lines) {
        for (long sequence = Math.max(0, history.begun() - SHOWN); sequence < history.begun(); sequence++) {
            String progress = sequence < history.completed() ? "done" : describeHead();
            lines.accept("#" + sequence + " " + history.describe(sequence, signatures) + ": " + progress);
        }
        if (!queued.isEmpty()) {
            lines.accept(queued.size() + " more collectives queued");
        }
    }

    /** Names the collective that is under way, which there has to be. */
    String describeUnfinished() {
        return head.title() + " unfinished (" + describeHead() + ")";
    }

    private String describeHead() {
        return started ? runner.describe() : "waiting for the caller's stream";
    }
}
