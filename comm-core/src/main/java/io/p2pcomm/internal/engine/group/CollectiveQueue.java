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
import io.p2pcomm.internal.engine.exec.HostBounce;
import io.p2pcomm.internal.engine.exec.Mishaps;
import io.p2pcomm.internal.engine.exec.ScheduleRunner;
import io.p2pcomm.internal.engine.fault.CallHistory;
import io.p2pcomm.internal.engine.fault.FaultSink;
import io.p2pcomm.internal.engine.fault.GroupChannel;
import io.p2pcomm.internal.engine.fault.MismatchDetector;
import io.p2pcomm.internal.engine.fault.Notice;
import io.p2pcomm.internal.engine.fault.Roster;
import io.p2pcomm.internal.engine.fault.WaitWarning;
import io.p2pcomm.internal.engine.progress.DeferredEvents;
import io.p2pcomm.internal.engine.stream.StreamRunner;
import io.p2pcomm.internal.message.Messenger;
import io.p2pcomm.internal.message.match.CollectiveMailbox;
import io.p2pcomm.internal.message.match.Envelope;
import io.p2pcomm.internal.reduce.CustomOp;
import io.p2pcomm.internal.status.RankStatus;
import java.lang.foreign.MemorySegment;
import java.util.ArrayDeque;
import java.util.BitSet;
import java.util.HashMap;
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

    private final GroupChannel channel;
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

    private boolean hasHead;
    private boolean started;
    private long issued;
    private long forgottenAt;

    CollectiveQueue(RankServices rank, GroupChannel channel, Roster roster, FaultSink faults, Tally tally) {
        Tuning tuning = rank.tuning();
        this.channel = channel;
        this.members = channel.members();
        this.roster = roster;
        this.faults = faults;
        this.messenger = rank.messenger();
        this.events = rank.events();
        this.signatures = rank.signatures();
        this.ledger = rank.ledger();
        this.planner = tuning.plannerFor(members);
        this.forcesAlgorithms = !tuning.forced().isEmpty();
        this.mailbox = messenger.collectiveMailbox(channel.context());
        this.schedules = new ScheduleRunner(rank.execution(), members, planner, mailbox, this);
        this.bounce = new HostBounce(rank.execution(), schedules, members.rank());
        this.streams = new StreamRunner(schedules, events, planner);
        this.runner = schedules;
        this.mismatches = new MismatchDetector(channel, roster, history, mailbox, signatures, events, faults);
        this.warning = new WaitWarning(channel, tuning.observation().warnAfter());
        this.tally = tally;
        this.waits = new WaitClock(tally);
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

    void issue(Collective call) {
        ReduceOp op = call.reduceOp();
        int operator = op instanceof CustomOp custom ? announce(custom) : Signatures.operatorCode(op);
        call.stamp(issued++, forcesAlgorithms ? planner.forcedOrdinal(call.signedOperation()) : -1, operator);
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
            channel.tellAll(Notice.of(Notice.Topic.OPERATOR, channel.context(), code, op.label()));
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
            if (runner.isRunning() || events.isUrgent()) {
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
        schedules.countCall(tally);
        if (call.isRecorded() && started && !call.followsFlags()) {
            call.ranBy(schedules.algorithm());
        }
        ledger.end(call, channel.context(), members, outcome);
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
            schedules.addLate(jobRanks);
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
                late.or(members.jobRanks(schedules.awaited()));
            }
            long millis = head.wasSeen() ? head.nanosWaited(now) / 1_000_000 : 0;
            calls.accept(new RankStatus.OpenCall(
                    head.title(),
                    true,
                    channel.context(),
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
                call.followsFlags() ? streams : call.isOnDevice() && bounce.suits(call) ? bounce : schedules;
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

    /** Takes a member's word on which collective it is in: {@code WAITING}, {@code ARRIVED}, {@code WARNED} or {@code LEFT}. */
    void onNotice(int rank, Notice notice) {
        switch (notice.topic()) {
            case WAITING -> mismatches.onWaiting(rank, notice);
            case ARRIVED -> mismatches.onArrived(rank, notice.tag());
            case WARNED -> warning.onWarned(System.nanoTime());
            default -> mismatches.onLeft(rank, notice);
        }
    }

    void tick(long now) {
        mismatches.compareWithPeers();
        if (hasHead) {
            mismatches.watch(head, schedules.awaited(), now);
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
            ledger.end(queued.element(), channel.context(), members, why);
            tally.addCall(0, 0);
        }
        close();
    }

    /** The notice that this rank has left the group, with what it called last. */
    Notice farewell() {
        return history.summary(Notice.Topic.LEFT, channel.context());
    }

    /** Drops the messages that have come, and all that come later. */
    void close() {
        streams.close();
        schedules.forgetBuffers();
        messenger.close(mailbox);
    }

    /** For when no member will send anything more. */
    void forgetMailbox() {
        messenger.forget(mailbox);
    }

    @Nullable
    Collective userOf(MemorySegment.Scope scope) {
        if (hasHead && head.uses(scope)) {
            return head;
        }
        return queued.stream().filter(call -> call.uses(scope)).findFirst().orElse(null);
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
