package io.p2pcomm.internal.engine;

import io.p2pcomm.CommException;
import java.util.Arrays;
import java.util.BitSet;
import java.util.Objects;

/** Makes groups from groups, over the connections that are there. These methods take the rank's lock. */
public final class Regrouping {
    private static final long SPLIT = 1;
    private static final long SUBSET = 2;
    private static final long SHRINK = 3;

    private Regrouping() {}

    /** Returns the group of these ranks, in this order, that the finished collective {@code split} has settled on. */
    public static Group split(Group parent, Collective split, int color, int[] ranks) {
        return parent.engine.locked(() -> {
            parent.requireOpen();
            long context = Groups.deriveContext(parent.context, SPLIT, split.sequence, color);
            return parent.engine.groups.create(context, parent.members().select(ranks), parent, false);
        });
    }

    /** Returns the group that carries the parent's fences among these ranks. */
    public static Group subset(Group parent, BitSet ranks) {
        if (ranks.cardinality() == parent.members().size()) {
            return parent;
        }
        return parent.engine.locked(() -> {
            parent.requireUsable();
            long context = derive(parent, SUBSET, ranks);
            Group known = parent.engine.groups.find(context);
            return known != null
                    ? known
                    : parent.engine.groups.create(context, parent.members().subset(ranks), parent, true);
        });
    }

    /** Ends the group, agrees with its survivors on who they are, and returns their group. */
    public static Group shrink(Group old) {
        Engine engine = old.engine;
        return engine.locked(() -> {
            old.requireOpen();
            if (old.shrunk) {
                throw new IllegalStateException("shrink() has been called on this communicator already");
            }
            engine.tick();
            old.fail(Objects.requireNonNullElse(
                    old.roster.firstDeparture(), new Failure(Failure.Kind.SHRINKING, engine.rank, "")));
            old.failureThrown = true;
            old.shrunk = true;
            Agreement.View view = agree(old);
            if (!view.isMajorityOf(old.members().size())) {
                BitSet unknown = old.members().all();
                unknown.andNot(view.alive());
                unknown.andNot(view.gone());
                throw refusal(
                        old,
                        Failure.Kind.REFUSED,
                        "no majority: only " + Members.list(view.alive()) + " can be reached, and "
                                + Members.list(unknown) + " may be carrying on elsewhere");
            }
            Group successor = engine.groups.create(
                    derive(old, SHRINK, view.alive()), select(old, view.alive()), old.parent, false);
            old.successor = successor;
            old.roster.warnSuccessor();
            return successor;
        });
    }

    private static Agreement.View agree(Group old) {
        Engine engine = old.engine;
        long deadline = Deadlines.after(engine.tuning.operationTimeout());
        Driver.Outcome outcome = engine.awaitCondition(
                () -> old.aborted || old.closing || engine.liveness.isDown(engine.rank) || old.agreement.step(),
                deadline);
        Agreement.View view = old.agreement.decision();
        Failure outcast = engine.liveness.fate(engine.rank);
        if (outcast != null) {
            throw refusal(old, Failure.Kind.REFUSED, "the other ranks have given up on this one: " + outcast.detail());
        }
        old.requireOpen();
        if (view != null) {
            return view;
        }
        if (outcome == Driver.Outcome.TIMED_OUT) {
            String text = "shrink timed out after " + Deadlines.format(engine.tuning.operationTimeout()) + ": "
                    + Members.list(old.agreement.absent()) + " did not call it";
            old.abort(text, null);
            throw refusal(old, Failure.Kind.TIMEOUT, text);
        }
        String reason = old.aborted ? "it takes no part in the new group" : "its thread was interrupted in shrink";
        old.abort(reason, null);
        throw refusal(old, Failure.Kind.ABORTED, reason);
    }

    private static CommException refusal(Group old, Failure.Kind kind, String detail) {
        return new Failure(kind, old.engine.rank, detail).toException(old.members(), "shrink");
    }

    private static long derive(Group parent, long purpose, BitSet ranks) {
        long[] parts = Arrays.copyOf(ranks.toLongArray(), ranks.toLongArray().length + 1);
        parts[parts.length - 1] = purpose;
        return Groups.deriveContext(parent.context, parts);
    }

    private static Members select(Group parent, BitSet ranks) {
        return parent.members().select(ranks.stream().toArray());
    }
}
