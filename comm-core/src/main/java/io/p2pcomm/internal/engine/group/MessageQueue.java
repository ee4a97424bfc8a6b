package io.p2pcomm.internal.engine.group;

import io.p2pcomm.internal.engine.call.CallLedger;
import io.p2pcomm.internal.engine.call.Failure;
import io.p2pcomm.internal.engine.call.Members;
import io.p2pcomm.internal.engine.call.Message;
import io.p2pcomm.internal.engine.call.Signatures;
import io.p2pcomm.internal.engine.call.Tally;
import io.p2pcomm.internal.engine.call.Verb;
import io.p2pcomm.internal.engine.call.WaitClock;
import io.p2pcomm.internal.engine.fault.FaultSink;
import io.p2pcomm.internal.engine.fault.Roster;
import io.p2pcomm.internal.engine.progress.Deadlines;
import io.p2pcomm.internal.engine.progress.DeferredEvents;
import io.p2pcomm.internal.message.Envelope;
import io.p2pcomm.internal.message.Messenger;
import io.p2pcomm.internal.message.Receive;
import io.p2pcomm.internal.message.Send;
import io.p2pcomm.internal.message.TaggedMailbox;
import io.p2pcomm.internal.status.RankStatus;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Objects;
import java.util.SequencedSet;
import java.util.TreeSet;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/** The point-to-point calls of one group, from their issue to their end. */
final class MessageQueue implements Message.Watcher {
    private static final int SHOWN = 8;

    /** How long a message from a rank that has exited may still take to come. */
    private static final long LAST_WORDS_NANOS = 500_000_000;

    private final Members members;
    private final Roster roster;
    private final FaultSink faults;
    private final Messenger messenger;
    private final DeferredEvents events;
    private final Signatures signatures;
    private final CallLedger ledger;
    private final TaggedMailbox mailbox;
    private final Runnable askForTurn;

    /** All that have not ended, oldest first. */
    private final SequencedSet<Message> pending = new LinkedHashSet<>();

    /** Calls that wait for the caller's stream, and the later ones, which must not overtake them. */
    private final ArrayDeque<Message> unstarted = new ArrayDeque<>(0);

    private final ArrayDeque<Message> finished = new ArrayDeque<>(0);
    private final List<Message> probes = new ArrayList<>(0);
    private final MessageHistory history = new MessageHistory();
    private final ShortMessages shortMessages;
    private final Tally tally;
    private final WaitClock waits;
    private final long context;

    /** Those pending that a thread is waiting for. A receive that was posted ahead keeps nobody waiting. */
    private final SequencedSet<Message> awaited = new LinkedHashSet<>(0);

    /** Those pending that a tick has seen. Most calls end sooner, and never pay for a place here. */
    private final SequencedSet<Message> byDeadline = new TreeSet<>(MessageQueue::compareDeadlines);

    private boolean needsAdvance;

    MessageQueue(Rank rank, Roster roster, FaultSink faults, Tally tally, Runnable askForTurn) {
        this.askForTurn = askForTurn;
        this.members = roster.members();
        this.roster = roster;
        this.faults = faults;
        this.messenger = rank.execution.messenger();
        this.events = rank.execution.events();
        this.signatures = rank.signatures;
        this.ledger = rank.ledger;
        this.mailbox = messenger.taggedMailbox(roster.context());
        this.context = roster.context();
        this.tally = tally;
        this.waits = new WaitClock(tally);
        this.shortMessages = new ShortMessages(rank, members, roster, mailbox, history, tally, unstarted);
    }

    ShortMessages shortMessages() {
        return shortMessages;
    }

    boolean isIdle() {
        return pending.isEmpty();
    }

    boolean needsPolling() {
        return needsAdvance || !awaited.isEmpty();
    }

    void issue(Message message) {
        message.stamp(history.nextSequence(), mailbox.context(), this);
        ledger.begin(message);
        pending.add(message);
        unstarted.add(message);
        needsAdvance = true;
    }

    @Override
    public void onFinished(Message message) {
        finished.add(message);
        needsAdvance = true;
        askForTurn.run();
    }

    @Override
    public void onAwaited(Message message, boolean byAny) {
        if (byAny) {
            awaited.add(message);
            askForTurn.run();
        } else if (awaited.remove(message)) {
            waits.stop();
        }
    }

    /** Returns whether a thread is waiting for a peer. */
    boolean sampleWait(long now) {
        if (awaited.isEmpty()) {
            return false;
        }
        // An older one is likely to be a listener's, which waits all the time.
        Message message = awaited.getLast();
        BitSet late = waits.awaited();
        if (message.isUnmatchedReceive() || (message.transfer() instanceof Send send && !send.isAccepted())) {
            BitSet peers = message.peers();
            for (int rank = peers.nextSetBit(0); rank >= 0; rank = peers.nextSetBit(rank + 1)) {
                late.set(members.jobRank(rank), rank != members.rank());
            }
        }
        return waits.sample(message, false, now);
    }

    void bookWait() {
        waits.bookSoFar();
    }

    void reportCall(Consumer<RankStatus.OpenCall> calls, long now) {
        if (pending.isEmpty()) {
            return;
        }
        Message message = awaited.isEmpty() ? pending.getFirst() : awaited.getLast();
        BitSet late = members.jobRanks(message.peers());
        if (!message.isUnmatchedReceive()) {
            late.clear();
            late.set(message.transfer().peer());
        } else if (late.cardinality() > 1) {
            late.clear(members.ownJobRank());
        }
        calls.accept(new RankStatus.OpenCall(
                message.verb().label() + " with tag " + message.tag(),
                false,
                context,
                members.partOfJob(),
                message.wasSeen() ? message.nanosWaited(now) / 1_000_000 : 0,
                late,
                awaited.isEmpty(),
                message.transfer() instanceof Receive receive && receive.isMatched(),
                message.title()));
    }

    @Override
    public void onMismatch(Message receive, Envelope sent, boolean fits) {
        Failure mismatch = new Failure(
                Failure.Kind.MISMATCH,
                sent.source(),
                "the message with tag " + receive.tag() + (fits ? " is of another type" : " is too long")
                        + " for its receive (#" + receive.sequence() + "): rank " + receive.source() + " called "
                        + signatures.describe(sent.signature(), sent.count()) + ", but rank " + members.rank()
                        + " called " + signatures.describe(receive.signature(), receive.signedCount()));
        events.add(() -> faults.fail(mismatch));
    }

    /** Returns how much was done. */
    int advance() {
        return needsAdvance ? advanceQueues() : 0;
    }

    private int advanceQueues() {
        int work = 0;
        for (; !unstarted.isEmpty() && unstarted.element().buffersReady(); work++) {
            Message message = unstarted.remove();
            // A cancelled one stays in line until here, so that cancelling never searches.
            if (!message.isDone()) {
                start(message);
            }
        }
        for (; !finished.isEmpty() && !events.isUrgent(); work++) {
            end(finished.remove(), null);
        }
        if (!probes.isEmpty() && probes.removeIf(this::endProbe)) {
            work++;
        }
        needsAdvance = !unstarted.isEmpty() || !finished.isEmpty() || !probes.isEmpty();
        return work;
    }

    /** Returns whether the probe has ended, now or before. */
    private boolean endProbe(Message probe) {
        Envelope message =
                probe.isDone() ? null : mailbox.oldest(probe.transfer().peer(), probe.tag());
        Failure departure = departureOfPeers(probe);
        if (message != null) {
            probe.onProbed(message);
            end(probe, null);
        } else if (departure != null) {
            end(probe, departure);
        }
        return probe.isDone();
    }

    private void start(Message message) {
        if (message.verb() == Verb.PROBE) {
            probes.add(message);
            return;
        }
        switch (message.transfer()) {
            case Send _ when departureOfPeers(message) != null -> {}
            case Send send -> messenger.send(send);
            case Receive receive -> messenger.receive(mailbox, message.tag(), receive);
        }
        failIfInVain(message);
    }

    /** Fails the calls that only ranks which have left could complete. */
    void onDeparture() {
        List.copyOf(pending).stream().filter(Message::isUnderWay).forEach(this::failIfInVain);
    }

    private void failIfInVain(Message message) {
        Failure departure = departureOfPeers(message);
        if (departure == null) {
            return;
        }
        if (message.peers().get(members.rank())) {
            // What this rank has sent to itself may still be in its loopback link.
            messenger.drainLoopback(members.ownJobRank());
        }
        if (message.transfer() instanceof Send || message.isUnmatchedReceive()) {
            cancel(message, departure);
        }
    }

    /** Why none of the other ranks that a call names can answer, if so. */
    private @Nullable Failure departureOfPeers(Message message) {
        if (!roster.anyGone()) {
            return null;
        }
        Failure departure = null;
        BitSet peers = message.peers();
        for (int rank = peers.nextSetBit(0); rank >= 0; rank = peers.nextSetBit(rank + 1)) {
            if (rank != members.rank()) {
                departure = roster.departure(rank);
                if (departure == null) {
                    return null;
                }
            }
        }
        return departure;
    }

    /** Ends a call unfinished. Only an unmatched receive, or a call whose peer is gone, leaves the group in order. */
    void cancel(Message message, Failure why) {
        messenger.cancel(mailbox, message.transfer());
        end(message, why);
    }

    void cancelUnmatchedReceives(Failure why) {
        List.copyOf(pending).stream().filter(Message::isUnmatchedReceive).forEach(message -> cancel(message, why));
    }

    /** Ends every call. If that is broken off it can be repeated: a call stays pending until it has ended. */
    void failAll(Failure why) {
        unstarted.clear();
        finished.clear();
        needsAdvance = false;
        while (!pending.isEmpty()) {
            cancel(pending.getFirst(), why);
        }
        close();
    }

    /** Drops the messages that have come, and all that come later. */
    void close() {
        messenger.close(mailbox);
    }

    /** For when no member will send anything more. */
    void forgetMailbox() {
        messenger.forget(mailbox);
    }

    /**
     * Looks at the calls that are new or overdue, since a search of a million would take up all the time between ticks. It
     * searches only in the short while that transfers with a rank which has exited can last.
     */
    void tick(long now) {
        if (pending.isEmpty()) {
            return;
        }
        for (Message message : pending.reversed()) {
            if (message.wasSeen()) {
                break;
            }
            var _ = message.nanosWaited(now);
            byDeadline.add(message);
        }
        probes.forEach(probe -> messenger.admitHeldSends(probe.transfer().peer()));
        if (roster.anyGone() && roster.exited().anyMatch(rank -> messenger.hasTransfersWith(members.jobRank(rank)))) {
            List.copyOf(pending).forEach(message -> failIfCutShort(message, now));
        }
        while (!byDeadline.isEmpty() && now - byDeadline.getFirst().deadline() >= 0) {
            timeOut(byDeadline.removeFirst());
        }
    }

    /** A rank that exited without shutting down may have left a message half sent. */
    private void failIfCutShort(Message message, long now) {
        boolean needsPeer = message.isUnderWay()
                && !(message.transfer() instanceof Receive receive && (!receive.isMatched() || receive.hasArrived()));
        if (needsPeer && message.nanosWaited(now) >= LAST_WORDS_NANOS && roster.hasExited(message.source())) {
            cancel(message, Objects.requireNonNull(roster.departure(message.source())));
        }
    }

    private static int compareDeadlines(Message one, Message other) {
        long later = one.deadline() - other.deadline();
        return Long.signum(later != 0 ? later : one.sequence() - other.sequence());
    }

    private void timeOut(Message message) {
        String silent = message.isUnmatchedReceive() ? Members.list(message.peers()) : "rank " + message.source();
        String text = message.title() + " timed out on rank " + members.rank() + " after "
                + Deadlines.format(Duration.ofNanos(message.timeoutNanos())) + ": " + silent + " did not answer";
        Failure timeout = new Failure(Failure.Kind.TIMEOUT, members.ownJobRank(), text);
        if (message.isUnmatchedReceive()) {
            cancel(message, timeout);
        } else {
            faults.fail(timeout);
        }
    }

    private void end(Message message, @Nullable Failure outcome) {
        if (pending.contains(message)) {
            if (!awaited.isEmpty()) {
                onAwaited(message, false);
            }
            long bytes = outcome == null ? message.transfer().bytes() : 0;
            boolean sent = message.transfer() instanceof Send;
            if (message.verb() != Verb.PROBE) {
                tally.addCall(sent ? bytes : 0, sent ? 0 : bytes);
            }
            ledger.end(message, context, members, outcome);
            if (message.wasSeen()) {
                byDeadline.remove(message);
            }
            pending.remove(message);
            history.add(message.verb(), message.sequence(), message.peers(), message.tag(), outcome == null);
        }
    }

    /** Writes a line for each recent call, and for the oldest that are pending. */
    void describe(Consumer<String> lines) {
        history.describe(lines);
        pending.stream().limit(SHOWN).forEach(message -> lines.accept(message.title() + ": pending"));
        if (pending.size() > SHOWN) {
            lines.accept(pending.size() - SHOWN + " more messages pending");
        }
    }

    /** Names the oldest pending call, which there has to be. */
    String describeUnfinished() {
        return pending.getFirst().title() + " unfinished";
    }
}
