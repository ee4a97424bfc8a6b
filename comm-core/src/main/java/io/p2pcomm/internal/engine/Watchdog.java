package io.p2pcomm.internal.engine;

import io.p2pcomm.internal.message.match.Envelope;
import java.util.BitSet;
import java.util.HashMap;
import java.util.Map;

/**
 * Finds out why a group's collective does not end, away from the fast path. Most mismatches show in a message's header.
 * Ranks that only wait exchange no message, so one that has waited long says what for; each peer compares that with its
 * own call when it gets there, and answers, which also tells who has not arrived.
 */
final class Watchdog {
    private static final long ASK_AFTER_NANOS = 500_000_000;

    private final Group group;
    private final Engine engine;
    private final Members members;

    /** By rank, the questions about collectives that this rank has not begun. */
    private final Map<Integer, Notice> unanswered = new HashMap<>();

    /** By rank, the last collectives of those that have left, until this rank has begun the same. */
    private final Map<Integer, Notice> lastCalls = new HashMap<>();

    private final BitSet arrived = new BitSet();
    private long askedAbout = -1;

    Watchdog(Group group, Engine engine) {
        this.group = group;
        this.engine = engine;
        this.members = group.members();
    }

    void tick(long now) {
        findStrayMessages();
        compareLastCalls();
        for (int rank : unanswered.keySet().stream().toList()) {
            Notice question = unanswered.get(rank);
            if (question != null) {
                onWaiting(rank, question);
            }
        }
        Collective call = group.collectives.current();
        if (call == null) {
            return;
        }
        if (call.firstSeen == Transaction.NOT_SEEN) {
            call.firstSeen = now;
        }
        long waited = now - call.firstSeen;
        long timeout = Deadlines.nanos(engine.tuning.operationTimeout());
        if (askedAbout != call.sequence) {
            if (waited >= Math.min(ASK_AFTER_NANOS, timeout / 4)) {
                askedAbout = call.sequence;
                arrived.clear();
                group.tellAll(new Notice(
                        Notice.Kind.WAITING,
                        group.context,
                        call.sequence,
                        call.signature,
                        call.signedCount,
                        new byte[0]));
            }
        } else if (waited >= timeout) {
            group.fail(timeout(call));
        } else {
            findHopelessPeers(call);
        }
    }

    void onWaiting(int rank, Notice question) {
        History history = group.collectives.history;
        if (question.tag() >= history.begun()) {
            unanswered.put(rank, question);
            return;
        }
        unanswered.remove(rank);
        if (history.differs(question.tag(), question.signature(), question.count())) {
            failLater(rank, question.tag(), question.signature(), question.count(), "");
        } else {
            group.tell(rank, Notice.of(Notice.Kind.ARRIVED, group.context, question.tag(), ""));
        }
    }

    /** A rank that has left can be asked nothing, so it says what it called last. */
    void onLeft(int rank, Notice left) {
        lastCalls.put(rank, left);
    }

    void onArrived(int rank, long sequence) {
        if (sequence == askedAbout) {
            arrived.set(rank);
        }
    }

    /** A receive of {@code expectedBytes} has matched a message that is not the one it meant. */
    void onUnexpected(Envelope message, long expectedBytes) {
        int rank = members.rankOf(message.source());
        boolean sameCall = message.tag() == group.collectives.completed()
                && !group.collectives.history.differs(message.tag(), message.signature(), message.count());
        String sizes = ": rank " + members.shown(rank) + " sent " + message.bytes() + " bytes where rank "
                + members.shown(members.rank()) + " expected " + expectedBytes;
        failLater(rank, message.tag(), message.signature(), message.count(), sameCall ? sizes : "");
    }

    /** Looks for messages that no receive will take: of a collective that is over here, or of another call. */
    void findStrayMessages() {
        Collectives collectives = group.collectives;
        for (int rank = 0; rank < members.size(); rank++) {
            Envelope kept = collectives.mailbox.oldestFrom(members.jobRank(rank));
            if (kept != null
                    && (kept.tag() < collectives.completed()
                            || collectives.history.differs(kept.tag(), kept.signature(), kept.count()))) {
                failLater(rank, kept.tag(), kept.signature(), kept.count(), "");
                return;
            }
        }
    }

    private void compareLastCalls() {
        History history = group.collectives.history;
        lastCalls.forEach((rank, left) -> {
            if (history.differs(left.tag() - 1, left.signature(), left.count())) {
                failLater(rank, left.tag() - 1, left.signature(), left.count(), "");
            }
        });
        lastCalls.values().removeIf(left -> left.tag() <= history.begun());
    }

    /** Looks for awaited peers that are past this collective, and so will never do their part in it. */
    private void findHopelessPeers(Collective call) {
        BitSet awaited = group.collectives.runner.awaited();
        for (int rank = awaited.nextSetBit(0); rank >= 0; rank = awaited.nextSetBit(rank + 1)) {
            Failure departure = group.roster.departure(rank);
            int jobRank = members.jobRank(rank);
            Envelope kept = group.collectives.mailbox.oldestFrom(jobRank);
            boolean unmatched = group.collectives.mailbox.awaits(jobRank);
            if (departure != null && (unmatched || !call.onDevice || group.roster.hasExited(rank))) {
                group.fail(departure);
                return;
            }
            if (unmatched && kept != null && arrived.get(rank)) {
                String text = "ranks disagree on collective #" + call.sequence + ": rank "
                        + members.shown(members.rank()) + " called "
                        + engine.signatures.describe(call.signature, call.signedCount) + ", but rank "
                        + members.shown(rank)
                        + " called something else and has gone on to #" + kept.tag();
                group.fail(new Failure(Failure.Kind.MISMATCH, jobRank, text));
                return;
            }
        }
    }

    /** The text waits too, for the name of the peer's operator may be among the notices before it. */
    private void failLater(int rank, long sequence, long signature, long count, String more) {
        engine.verdicts.add(() -> {
            String own = "rank " + members.shown(members.rank()) + " called "
                    + group.collectives.history.describe(sequence, engine.signatures);
            String other = "rank " + members.shown(rank) + " called " + engine.signatures.describe(signature, count);
            String both = members.rank() < rank ? own + ", but " + other : other + ", but " + own;
            group.fail(new Failure(
                    Failure.Kind.MISMATCH,
                    members.jobRank(rank),
                    "ranks disagree on collective #" + sequence + ": " + both + more));
        });
    }

    private Failure timeout(Collective call) {
        BitSet missing = members.all();
        missing.andNot(arrived);
        missing.clear(members.rank());
        String why = missing.isEmpty()
                ? "every rank has arrived"
                : Members.list(members.shown(missing)) + (missing.cardinality() == 1 ? " has" : " have")
                        + " not arrived";
        return new Failure(
                Failure.Kind.TIMEOUT,
                engine.rank,
                call.title() + " timed out after " + Deadlines.format(engine.tuning.operationTimeout()) + ": " + why);
    }
}
