package io.p2pcomm.internal.engine.fault;

import io.p2pcomm.internal.engine.call.Collective;
import io.p2pcomm.internal.engine.call.Failure;
import io.p2pcomm.internal.engine.call.Members;
import io.p2pcomm.internal.engine.call.Signatures;
import io.p2pcomm.internal.engine.progress.Deadlines;
import io.p2pcomm.internal.engine.progress.DeferredEvents;
import io.p2pcomm.internal.message.CollectiveMailbox;
import io.p2pcomm.internal.message.Envelope;
import java.time.Duration;
import java.util.BitSet;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;

/**
 * Finds out why a group's collective does not end, away from the fast path. Most mismatches show in a message's header.
 * Ranks that only wait exchange no message, so one that has waited long says what for; each peer compares that with its
 * own call when it gets there, and answers, which also tells who has not arrived.
 */
public final class MismatchDetector {
    private static final long SUSPECT_AFTER_NANOS = 500_000_000;

    /** The question goes to every member, so a larger group waits longer before it asks. */
    private static final long ASK_AFTER_NANOS_PER_MEMBER = 2_000_000;

    private final Roster roster;
    private final CallHistory history;
    private final CollectiveMailbox mailbox;
    private final Signatures signatures;
    private final DeferredEvents events;
    private final FaultSink faults;
    private final Members members;

    /** By rank, the questions about collectives that this rank has not begun. */
    private final Map<Integer, Notice> unanswered = new HashMap<>();

    /** By rank, the last collectives of those that have left, until this rank has begun the same. */
    private final Map<Integer, Notice> lastCalls = new HashMap<>();

    private final BitSet arrived = new BitSet();
    private long askedAbout = -1;

    /** The collective whose question is a tick old, so that those who have arrived have had time to say so. */
    private long answeredAbout = -1;

    public MismatchDetector(
            Roster roster,
            CallHistory history,
            CollectiveMailbox mailbox,
            Signatures signatures,
            DeferredEvents events,
            FaultSink faults) {
        this.members = roster.members();
        this.roster = roster;
        this.history = history;
        this.mailbox = mailbox;
        this.signatures = signatures;
        this.events = events;
        this.faults = faults;
    }

    /** Compares what peers have sent and said with what this rank has called since. */
    public void compareWithPeers() {
        findStrayMessages();
        compareLastCalls();
        for (int rank : List.copyOf(unanswered.keySet())) {
            onWaiting(rank, Objects.requireNonNull(unanswered.get(rank)));
        }
    }

    /**
     * Looks after the collective that is under way, at each tick.
     *
     * @param awaited the ranks that it has unfinished messages with
     */
    public void watch(Collective call, BitSet awaited, long now) {
        long waited = call.nanosWaited(now);
        long timeout = call.timeoutNanos();
        long suspectAfter = Math.min(SUSPECT_AFTER_NANOS, timeout / 4);
        if (askedAbout != call.sequence()) {
            if (waited >= Math.min(members.size() * ASK_AFTER_NANOS_PER_MEMBER, suspectAfter)) {
                askedAbout = call.sequence();
                arrived.clear();
                roster.tellAll(new Notice(
                        Notice.Topic.WAITING,
                        roster.context(),
                        call.sequence(),
                        call.signature(),
                        call.signedCount(),
                        new byte[0]));
            }
        } else if (waited >= timeout) {
            faults.fail(timeout(call));
        } else {
            answeredAbout = askedAbout;
            if (waited > suspectAfter) {
                findHopelessPeers(call, awaited);
            }
        }
    }

    /** Whether it has found out who has arrived in a collective. */
    public boolean knowsArrivals(Collective call) {
        return answeredAbout == call.sequence();
    }

    /** Adds the ranks of the job that have not said that they have arrived. It allocates nothing. */
    public void addMissing(BitSet jobRanks) {
        for (int rank = arrived.nextClearBit(0); rank < members.size(); rank = arrived.nextClearBit(rank + 1)) {
            if (rank != members.rank()) {
                jobRanks.set(members.jobRank(rank));
            }
        }
    }

    /** The other members that have not said that they have arrived. */
    public BitSet missing() {
        BitSet missing = members.all();
        missing.andNot(arrived);
        missing.clear(members.rank());
        return missing;
    }

    public void onWaiting(int rank, Notice question) {
        if (question.tag() >= history.begun()) {
            unanswered.put(rank, question);
            return;
        }
        unanswered.remove(rank);
        if (history.differs(question.tag(), question.signature(), question.count())) {
            failLater(rank, question.tag(), question.signature(), question.count(), "");
        } else {
            roster.tell(rank, Notice.of(Notice.Topic.ARRIVED, roster.context(), question.tag(), ""));
        }
    }

    /** A rank that has left can be asked nothing, so it says what it called last. */
    public void onLeft(int rank, Notice left) {
        lastCalls.put(rank, left);
    }

    public void onArrived(int rank, long sequence) {
        if (sequence == askedAbout) {
            arrived.set(rank);
        }
    }

    /** A receive of {@code expectedBytes} has matched a message that is not the one it meant. */
    public void onUnexpected(Envelope message, long expectedBytes) {
        int rank = members.rankOf(message.source());
        boolean sameCall = message.sequence() == history.completed()
                && !history.differs(message.sequence(), message.signature(), message.count());
        String sizes = sizes(rank, message.bytes(), expectedBytes);
        failLater(rank, message.sequence(), message.signature(), message.count(), sameCall ? sizes : "");
    }

    /** A member's slot shows another call. The name of its operator may still be in its link, so that is read first. */
    public void onOtherCall(int rank, long sequence, long signature, long count) {
        events.add(() -> failLater(rank, sequence, signature, count, ""));
    }

    /** A member's slot shows the same call, with a block for this rank that is not as long as expected. */
    public void onOtherLength(int rank, Collective call, long sentBytes, long expectedBytes) {
        failLater(rank, call.sequence(), call.signature(), call.signedCount(), sizes(rank, sentBytes, expectedBytes));
    }

    private String sizes(int rank, long sentBytes, long expectedBytes) {
        return ": rank " + members.shown(rank) + " sent " + sentBytes + " bytes where rank "
                + members.shown(members.rank()) + " expected " + expectedBytes;
    }

    /** Looks for messages that no receive will take: of a collective that is over here, or of another call. */
    private void findStrayMessages() {
        for (int rank = 0; rank < members.size(); rank++) {
            Envelope kept = mailbox.oldestFrom(members.jobRank(rank));
            if (kept != null
                    && (kept.sequence() < history.completed()
                            || history.differs(kept.sequence(), kept.signature(), kept.count()))) {
                failLater(rank, kept.sequence(), kept.signature(), kept.count(), "");
                return;
            }
        }
    }

    private void compareLastCalls() {
        lastCalls.forEach((rank, left) -> {
            if (history.differs(left.tag() - 1, left.signature(), left.count())) {
                failLater(rank, left.tag() - 1, left.signature(), left.count(), "");
            }
        });
        lastCalls.values().removeIf(left -> left.tag() <= history.begun());
    }

    /** Looks for awaited peers that are past this collective, and so will never do their part in it. */
    private void findHopelessPeers(Collective call, BitSet awaited) {
        for (int rank = awaited.nextSetBit(0); rank >= 0; rank = awaited.nextSetBit(rank + 1)) {
            Failure departure = roster.departure(rank);
            int jobRank = members.jobRank(rank);
            Envelope kept = mailbox.oldestAfter(jobRank, call.sequence());
            boolean unmatched = mailbox.awaits(jobRank);
            if (departure != null && (unmatched || !call.isOnDevice() || roster.hasExited(rank))) {
                faults.fail(departure);
                return;
            }
            if (unmatched && kept != null && arrived.get(rank)) {
                String text = "ranks disagree on collective #" + call.sequence() + ": rank "
                        + members.shown(members.rank()) + " called "
                        + signatures.describe(call.signature(), call.signedCount()) + ", but rank "
                        + members.shown(rank)
                        + " called something else and has gone on to #" + kept.sequence();
                faults.fail(new Failure(Failure.Kind.MISMATCH, jobRank, text));
                return;
            }
        }
    }

    /** The text waits too, for the name of the peer's operator may be among the notices before it. */
    private void failLater(int rank, long sequence, long signature, long count, String more) {
        events.add(() -> {
            String own = "rank " + members.shown(members.rank()) + " called " + history.describe(sequence, signatures);
            String other = "rank " + members.shown(rank) + " called " + signatures.describe(signature, count);
            String both = members.rank() < rank ? own + ", but " + other : other + ", but " + own;
            faults.fail(new Failure(
                    Failure.Kind.MISMATCH,
                    members.jobRank(rank),
                    "ranks disagree on collective #" + sequence + ": " + both + more));
        });
    }

    private Failure timeout(Collective call) {
        BitSet missing = missing();
        String why = missing.isEmpty()
                ? "every rank has arrived"
                : Members.list(members.shown(missing)) + (missing.cardinality() == 1 ? " has" : " have")
                        + " not arrived";
        return new Failure(
                Failure.Kind.TIMEOUT,
                members.ownJobRank(),
                call.title() + " timed out after " + Deadlines.format(Duration.ofNanos(call.timeoutNanos())) + ": "
                        + why);
    }
}
