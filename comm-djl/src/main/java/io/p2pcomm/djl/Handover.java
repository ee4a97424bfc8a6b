package io.p2pcomm.djl;

import io.p2pcomm.CommBuffer;
import io.p2pcomm.MismatchException;
import io.p2pcomm.P2PComm;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * Brings all ranks of a communicator to the state of the one that has got furthest: at the start, and after a shrink or a growth.
 * A step that failed on one rank may have been completed on another.
 */
final class Handover {
    /** What a rank tells the others. A shard has no parts if the rank holds no state. */
    private record Report(long steps, int epoch, long examplesDone, Shard shard, boolean intact) {}

    private final P2PComm comm;
    private final List<Report> reports = new ArrayList<>();
    private final Report furthest;

    /** A collective, which changes nothing yet. The settings are those that ranks have to agree on. */
    Handover(P2PComm comm, Replica replica, String settings, @Nullable Shard held, boolean intact) {
        this.comm = comm;
        long fingerprint = (long) replica.layout().hashCode() << 32 | Integer.toUnsignedLong(settings.hashCode());
        long[] own = {
            fingerprint,
            replica.steps,
            replica.epoch,
            replica.examplesDone,
            held == null ? 0 : held.index(),
            held == null ? 0 : held.parts(),
            intact ? 1 : 0
        };
        long[] all = new long[own.length * comm.worldSize()];
        comm.allgather(CommBuffer.of(own), CommBuffer.of(all));
        for (int at = 0; at < all.length; at += own.length) {
            if (all[at] != all[0]) {
                throw new MismatchException("ranks 0 and " + at / own.length + " differ in "
                        + (all[at] >> 32 == all[0] >> 32
                                ? "their settings; this rank has " + settings
                                : "their models' parameters"));
            }
            reports.add(new Report(
                    all[at + 1],
                    (int) all[at + 2],
                    all[at + 3],
                    new Shard((int) all[at + 4], (int) all[at + 5]),
                    all[at + 6] == 1));
        }
        this.furthest =
                Collections.max(reports, Comparator.comparingLong(Report::steps).thenComparing(Report::intact));
    }

    boolean isAnyBehind() {
        return reports.stream().anyMatch(report -> report.steps < furthest.steps);
    }

    /** Whether this rank's weights will change, so that they are of no use if the handover is broken off. */
    boolean isBehind() {
        return reports.get(comm.rank()).steps < furthest.steps;
    }

    void shareWeights(Replica replica) {
        int source = reports.indexOf(furthest);
        replica.forEachWeights(weights -> comm.broadcast(weights, source));
    }

    /** Comes last, so that a rank whose handover was broken off still counts as behind in the next. */
    void sharePosition(Replica replica) {
        replica.steps = furthest.steps;
        replica.epoch = furthest.epoch;
        replica.examplesDone = furthest.examplesDone;
    }

    /** Fills a new state from the ranks' old ones. Returns false, on every rank, if a shard of it is lost. */
    boolean shareState(List<Bucket> buckets, @Nullable RuleState old, @Nullable RuleState next) {
        if (next == null || !furthest.intact || furthest.steps == 0 || next.rule.slots() == 0) {
            return furthest.intact;
        }
        // Of ranks that hold the same shard, the lowest gives it.
        Map<Integer, Integer> givers = new HashMap<>();
        for (int rank = 0; rank < reports.size(); rank++) {
            Report report = reports.get(rank);
            if (report.steps == furthest.steps && report.shard.parts() == furthest.shard.parts()) {
                givers.putIfAbsent(report.shard.index(), rank);
            }
        }
        if (givers.size() != furthest.shard.parts()) {
            return false;
        }
        for (int index = 0; index < buckets.size(); index++) {
            try (Arena arena = Arena.ofConfined()) {
                MemorySegment whole = arena.allocate(buckets.get(index).count() * Float.BYTES, Float.BYTES);
                for (int slot = 0; slot < next.rule.slots(); slot++) {
                    (old == null ? next : old).assemble(comm, index, slot, givers.containsValue(comm.rank()), whole);
                    next.take(index, slot, whole);
                }
            }
        }
        return true;
    }
}
