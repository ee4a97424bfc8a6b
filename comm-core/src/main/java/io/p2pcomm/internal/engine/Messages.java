package io.p2pcomm.internal.engine;

import io.p2pcomm.internal.message.Receive;
import io.p2pcomm.internal.message.Send;
import io.p2pcomm.internal.message.match.Mailbox;
import java.lang.foreign.MemorySegment;
import java.util.ArrayDeque;
import java.util.BitSet;
import java.util.Collection;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/** The point-to-point calls of one group, from their issue to their end. */
final class Messages {
    private static final int REMEMBERED = 8;
    private static final long LAST_WORDS_NANOS = 500_000_000;

    final Mailbox mailbox;
    private final Group group;
    private final Engine engine;
    private final Set<Message> pending = new LinkedHashSet<>();

    /** Calls that wait for the caller's stream, and the later ones, which must not overtake them. */
    private final ArrayDeque<Message> unstarted = new ArrayDeque<>(0);

    private final ArrayDeque<Message> finished = new ArrayDeque<>(0);
    private final ArrayDeque<Recent> recent = new ArrayDeque<>(0);
    private boolean needsAdvance;
    private long nextSequence;

    Messages(Group group, Engine engine, long context) {
        this.group = group;
        this.engine = engine;
        this.mailbox = engine.messenger.mailboxes().tagged(context);
    }

    Collection<Message> pending() {
        return pending;
    }

    List<String> recent() {
        return recent.stream().map(Recent::toString).toList();
    }

    void issue(Message message) {
        message.sequence = nextSequence++;
        pending.add(message);
        unstarted.add(message);
        needsAdvance = true;
    }

    void onFinished(Message message) {
        finished.add(message);
        needsAdvance = true;
    }

    int advance() {
        return needsAdvance ? advanceQueues() : 0;
    }

    private int advanceQueues() {
        int work = 0;
        for (; !unstarted.isEmpty() && unstarted.element().buffersReady(); work++) {
            start(unstarted.remove());
        }
        for (; !finished.isEmpty() && !engine.verdicts.isUrgent(); work++) {
            end(finished.remove(), null);
        }
        needsAdvance = !unstarted.isEmpty() || !finished.isEmpty();
        return work;
    }

    private void start(Message message) {
        switch (message.transfer) {
            case Send _ when departedPeer(message) != null -> {}
            case Send send -> engine.messenger.send(send);
            case Receive receive -> engine.messenger.receive(mailbox, message.tag, receive);
        }
        failIfInVain(message);
    }

    /** Fails the calls that only ranks which have left could complete. */
    void onDeparture() {
        List.copyOf(pending).stream()
                .filter(message -> message.transfer.isActive())
                .forEach(this::failIfInVain);
    }

    private void failIfInVain(Message message) {
        Failure departure = departedPeer(message);
        if (departure != null && (message.transfer instanceof Send || message.isUnmatchedReceive())) {
            cancel(message, departure);
        }
    }

    /** Why none of the other ranks that a call names can answer, if so. */
    private @Nullable Failure departedPeer(Message message) {
        if (!group.roster.anyGone()) {
            return null;
        }
        Failure departure = null;
        for (int rank = message.peers.nextSetBit(0); rank >= 0; rank = message.peers.nextSetBit(rank + 1)) {
            if (rank != group.members().rank()) {
                departure = group.roster.departure(rank);
                if (departure == null) {
                    return null;
                }
            }
        }
        return departure;
    }

    /** Ends a call unfinished. Only an unmatched receive, or a call whose peer is gone, leaves the group in order. */
    void cancel(Message message, Failure why) {
        unstarted.remove(message);
        engine.messenger.cancel(mailbox, message.transfer);
        end(message, why);
    }

    void cancelUnmatchedReceives(Failure why) {
        List.copyOf(pending).stream().filter(Message::isUnmatchedReceive).forEach(message -> cancel(message, why));
    }

    void failAll(Failure why) {
        unstarted.clear();
        finished.clear();
        List.copyOf(pending).forEach(message -> cancel(message, why));
        engine.messenger.close(mailbox);
    }

    /** Returns a call that cannot simply be cancelled although the memory under it is going away. */
    @Nullable
    Message cancelUsersOf(MemorySegment.Scope scope, Failure why) {
        for (Message message : pending.stream().filter(each -> each.uses(scope)).toList()) {
            if (!message.isUnmatchedReceive()) {
                return message;
            }
            cancel(message, why);
        }
        return null;
    }

    void tick(long now) {
        if (pending.isEmpty()) {
            return;
        }
        for (Message message : List.copyOf(pending)) {
            if (message.firstSeen == Transaction.NOT_SEEN) {
                message.firstSeen = now;
            } else if (!message.done) {
                checkProgress(message, now - message.firstSeen);
            }
        }
    }

    private void checkProgress(Message message, long waited) {
        if (waited >= Deadlines.nanos(engine.tuning.operationTimeout())) {
            String text =
                    message.title() + " timed out on rank " + group.members().rank() + " after "
                            + Deadlines.format(engine.tuning.operationTimeout()) + ": " + Members.list(awaited(message))
                            + " did not answer";
            Failure timeout = new Failure(Failure.Kind.TIMEOUT, engine.rank, text);
            if (message.isUnmatchedReceive()) {
                cancel(message, timeout);
            } else {
                group.fail(timeout);
            }
        } else if (group.roster.anyGone()
                && message.transfer.isActive()
                && !message.isUnmatchedReceive()
                && !(message.transfer instanceof Receive receive && receive.hasArrived())) {
            // A rank that exited without shutting down may have left a message half sent.
            Failure departure = group.roster.departure(message.source());
            if (departure != null && waited >= LAST_WORDS_NANOS && group.roster.hasExited(message.source())) {
                cancel(message, departure);
            }
        }
    }

    private static BitSet awaited(Message message) {
        if (message.isUnmatchedReceive()) {
            return message.peers;
        }
        BitSet one = new BitSet();
        one.set(message.source());
        return one;
    }

    private void end(Message message, @Nullable Failure outcome) {
        if (pending.remove(message)) {
            if (recent.size() == REMEMBERED) {
                recent.remove();
            }
            recent.add(new Recent(message.verb, message.sequence, message.peers, message.tag, outcome == null));
            group.end(message, outcome);
        }
    }

    private record Recent(Verb verb, long sequence, BitSet peers, long tag, boolean succeeded) {
        @Override
        public String toString() {
            return verb.label + " #" + sequence + " with " + Members.list(peers) + " and tag " + tag + ": "
                    + (succeeded ? "done" : "failed");
        }
    }
}
