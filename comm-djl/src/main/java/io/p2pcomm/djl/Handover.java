package io.p2pcomm.djl;

import io.p2pcomm.CommBuffer;
import io.p2pcomm.P2PComm;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.Collections;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/**
 * Brings all ranks of a communicator to the state of the one that has got furthest: at the start, and after a shrink or a growth.
 * A step that failed on one rank may have been completed on another.
 */
final class Handover {
    /**
     * What a rank tells the others.
     *
     * @param shard has no parts if the rank holds no state
     * @param division equal on ranks whose shards divide the same parameters in the same way
     */
    private record Report(long steps, long events, boolean member, boolean intact, Shard shard, long division) {}

    private final P2PComm comm;
    private final Replica replica;
    private final Settings settings;
    private final @Nullable Stepper old;
    private final List<Report> reports = new ArrayList<>();
    private final Report furthest;

    /** A collective, which changes nothing yet. {@code old} is null on a rank that is being built. */
    Handover(P2PComm comm, Replica replica, Settings settings, @Nullable Stepper old) {
        this.comm = comm;
        this.replica = replica;
        this.settings = settings;
        this.old = old;
        Agreement.requireSame(comm, settings.describe(replica), "build every rank with the same settings and model");
        RuleState held = held();
        long[] own = {
            replica.progress.steps,
            replica.progress.events(),
            old == null ? 0 : 1,
            old == null || old.intact ? 1 : 0,
            held == null ? 0 : held.shard.index(),
            held == null ? 0 : held.shard.parts(),
            old == null ? 0 : Objects.hash(old.trained, old.stateful())
        };
        long[] all = new long[own.length * comm.worldSize()];
        comm.allgather(CommBuffer.of(own), CommBuffer.of(all));
        for (int at = 0; at < all.length; at += own.length) {
            Shard shard = new Shard((int) all[at + 4], (int) all[at + 5]);
            reports.add(new Report(all[at], all[at + 1], all[at + 2] == 1, all[at + 3] == 1, shard, all[at + 6]));
        }
        this.furthest = Collections.max(
                reports,
                Comparator.comparingLong(Report::steps)
                        .thenComparing(Report::member)
                        .thenComparing(Report::intact)
                        .thenComparingLong(Report::events));
    }

    /** Returns this rank's stepper in the new communicator. It is not intact, on any rank, if a shard was lost. A collective. */
    Stepper complete() {
        if (settings.rule() == null && reports.stream().anyMatch(report -> report.steps < furthest.steps)) {
            throw new IllegalStateException(
                    "a rank is behind, and DJL's optimisers keep their state private; train with a StepRule");
        }
        if (!furthest.member) {
            replica.requireSameFrozen(comm);
        }
        int source = reports.indexOf(furthest);
        Snapshot own = old == null ? new Snapshot(replica.progress, replica.trained(), new BitSet()) : old.snapshot();
        byte[] sent = comm.rank() == source ? own.encode(replica.evaluators) : new byte[0];
        Snapshot snapshot = Snapshot.decode(comm.fence(sent).get(source), replica.evaluators);
        replica.train(snapshot.trained());
        Stepper next = new Stepper(comm, replica, settings, snapshot.stateful());
        try {
            if (old != null && replica.progress.steps < furthest.steps) {
                // This rank's weights will be of no use if the handover is broken off.
                old.intact = false;
            }
            replica.forEachWeights(replica.parameters, weights -> comm.broadcast(weights, source));
            next.intact = furthest.intact && (next.state == null || shareState(next.state, snapshot.stateful()));
            // Last, so that a rank whose handover was broken off still counts as behind in the next.
            replica.progress = snapshot.progress();
            return next;
        } catch (RuntimeException | Error thrown) {
            next.close();
            throw thrown;
        }
    }

    private @Nullable RuleState held() {
        return old != null && old.intact ? old.state : null;
    }

    /** Fills a new state from the ranks' old ones. Returns false, on every rank, if a shard of it is lost. */
    private boolean shareState(RuleState next, BitSet stateful) {
        if (furthest.steps == 0 || next.rule.slots() == 0) {
            return true;
        }
        // Of ranks that hold the same shard, the lowest gives it.
        Map<Integer, Integer> givers = new HashMap<>();
        for (int rank = 0; rank < reports.size(); rank++) {
            Report report = reports.get(rank);
            if (report.steps == furthest.steps
                    && report.division == furthest.division
                    && report.shard.parts() == furthest.shard.parts()) {
                givers.putIfAbsent(report.shard.index(), rank);
            }
        }
        if (givers.size() != furthest.shard.parts()) {
            return false;
        }
        RuleState from = Objects.requireNonNullElse(held(), next);
        next.forEachSlot(replica.at(stateful), slot -> {
            from.assemble(comm, slot, givers.containsValue(comm.rank()));
            next.take(slot);
        });
        return true;
    }
}
