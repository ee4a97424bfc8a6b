package io.p2pcomm.internal.engine;

import io.p2pcomm.internal.collective.Planner;
import io.p2pcomm.internal.message.match.CollectiveMailbox;
import io.p2pcomm.internal.reduce.CustomOp;
import java.lang.foreign.MemorySegment;
import java.util.ArrayDeque;
import java.util.HashMap;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * The collectives of one group, which run one at a time in the order of their issue. That keeps scratch space bounded
 * however many are in flight, and lets a peer's messages match by order alone.
 */
final class Collectives {
    private static final int MAX_OPERATORS = 4096;

    final CollectiveMailbox mailbox;
    final Runner runner;
    final History history = new History();

    private final Group group;
    private final Engine engine;
    private final Planner planner;
    private final ArrayDeque<Collective> queued = new ArrayDeque<>(0);
    private final Map<String, Integer> announcedOperators = new HashMap<>();

    /** The oldest unfinished collective, while {@link #completed} is less than {@link #issued}. */
    private Collective head = new Collective();

    private boolean started;
    private long issued;
    private long completed;
    private long forgottenAt;

    Collectives(Group group, Engine engine, long context) {
        this.group = group;
        this.engine = engine;
        this.planner = engine.plannerFor(group.members());
        this.mailbox = engine.messenger.mailboxes().collective(context);
        this.runner = new Runner(group, engine, planner, mailbox);
    }

    /** The collective that is under way. */
    @Nullable
    Collective current() {
        return completed < issued ? head : null;
    }

    /** How many have succeeded, which is the sequence number of the next to. */
    long completed() {
        return completed;
    }

    int waiting() {
        return queued.size();
    }

    void issue(Collective call) {
        int operator =
                call.reduceOp instanceof CustomOp custom ? announce(custom) : Signatures.operatorCode(call.reduceOp);
        int forced = engine.forcesAlgorithms ? planner.forcedOrdinal(call.signedOperation) : -1;
        call.signature = Signatures.pack(call.verb, forced, call.signedType, call.signedRoot, operator);
        call.sequence = issued++;
        if (call.sequence == completed) {
            promote(call);
        } else {
            queued.add(call);
        }
    }

    private int announce(CustomOp op) {
        Integer known = announcedOperators.get(op.name());
        if (known != null) {
            return known;
        }
        int code = Signatures.operatorCode(op);
        if (announcedOperators.size() < MAX_OPERATORS) {
            announcedOperators.put(op.name(), code);
            engine.signatures.learn(code, op.name());
            group.tellAll(Notice.of(Notice.Kind.OPERATOR, mailbox.context(), code, op.name()));
        }
        return code;
    }

    private void promote(Collective call) {
        if (head != call) {
            head = call;
        }
        started = false;
        history.add(call.sequence, call.signature, call.signedCount);
    }

    int advance() {
        int work = 0;
        while (completed < issued) {
            Collective call = head;
            if (!started) {
                if (group.roster.anyGone() && group.roster.failIfNeeded()) {
                    return 1;
                }
                if (call.onDevice && !call.buffersReady()) {
                    return work;
                }
                started = true;
                runner.start(call);
            }
            work += runner.advance();
            if (runner.isRunning() || engine.verdicts.isUrgent()) {
                return work;
            }
            completed++;
            group.end(call, null);
            if (completed < issued) {
                promote(queued.remove());
            }
            work++;
        }
        return work;
    }

    void failAll(Failure why) {
        if (completed < issued) {
            issued = completed;
            try {
                runner.cancel();
            } finally {
                group.end(head, why);
                queued.forEach(call -> group.end(call, why));
                queued.clear();
            }
        }
        runner.forgetBuffers();
        engine.messenger.close(mailbox);
    }

    @Nullable
    Collective userOf(MemorySegment.Scope scope) {
        if (completed < issued && head.uses(scope)) {
            return head;
        }
        return queued.stream().filter(call -> call.uses(scope)).findFirst().orElse(null);
    }

    void tick() {
        if (completed == issued && forgottenAt != completed) {
            forgottenAt = completed;
            runner.forgetBuffers();
        }
    }
}
