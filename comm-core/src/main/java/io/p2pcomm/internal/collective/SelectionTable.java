package io.p2pcomm.internal.collective;

import static io.p2pcomm.Algorithm.ALLGATHER_BRUCK;
import static io.p2pcomm.Algorithm.ALLGATHER_DIRECT;
import static io.p2pcomm.Algorithm.ALLGATHER_HIERARCHICAL;
import static io.p2pcomm.Algorithm.ALLGATHER_RING;
import static io.p2pcomm.Algorithm.ALLREDUCE_DIRECT;
import static io.p2pcomm.Algorithm.ALLREDUCE_ELIMINATION;
import static io.p2pcomm.Algorithm.ALLREDUCE_HIERARCHICAL;
import static io.p2pcomm.Algorithm.ALLREDUCE_REDUCE_SCATTER_ALLGATHER;
import static io.p2pcomm.Algorithm.ALLREDUCE_RING;
import static io.p2pcomm.Algorithm.ALLTOALL_DIRECT;
import static io.p2pcomm.Algorithm.ALLTOALL_ONE_FACTOR;
import static io.p2pcomm.Algorithm.BARRIER_ALL_TO_ONE;
import static io.p2pcomm.Algorithm.BARRIER_DISSEMINATION;
import static io.p2pcomm.Algorithm.BROADCAST_BINOMIAL_TREE;
import static io.p2pcomm.Algorithm.BROADCAST_DIRECT;
import static io.p2pcomm.Algorithm.BROADCAST_SCATTER_ALLGATHER;
import static io.p2pcomm.Algorithm.FENCE_MIXED;
import static io.p2pcomm.Algorithm.GATHER_DIRECT;
import static io.p2pcomm.Algorithm.PREFIX_SUM_DOUBLING;
import static io.p2pcomm.Algorithm.REDUCE_BINOMIAL_TREE;
import static io.p2pcomm.Algorithm.REDUCE_SCATTER_DIRECT;
import static io.p2pcomm.Algorithm.REDUCE_SCATTER_PAIRWISE;
import static io.p2pcomm.Algorithm.SCATTER_DIRECT;
import static io.p2pcomm.internal.schedule.Operation.ALLGATHER;
import static io.p2pcomm.internal.schedule.Operation.ALLREDUCE;
import static io.p2pcomm.internal.schedule.Operation.ALLTOALL;
import static io.p2pcomm.internal.schedule.Operation.BARRIER;
import static io.p2pcomm.internal.schedule.Operation.BROADCAST;
import static io.p2pcomm.internal.schedule.Operation.FENCE;
import static io.p2pcomm.internal.schedule.Operation.GATHER;
import static io.p2pcomm.internal.schedule.Operation.PREFIX_SUM;
import static io.p2pcomm.internal.schedule.Operation.REDUCE;
import static io.p2pcomm.internal.schedule.Operation.REDUCE_SCATTER;
import static io.p2pcomm.internal.schedule.Operation.SCATTER;

import io.p2pcomm.Algorithm;
import io.p2pcomm.internal.schedule.Operation;
import java.util.List;
import java.util.function.Predicate;

/** Chooses the algorithm when none is forced: the first row for the operation whose condition holds. */
final class SelectionTable {
    private static final long KIB = 1024;

    /** Up to this many ranks, a message to every peer costs less than further rounds would. */
    private static final int FEW_RANKS = 4;

    /** Up to this size, a message's latency counts for more than its bytes. */
    private static final long SHORT_BYTES = 4 * KIB;

    /** From this size on, it pays to cut a buffer into a block for each rank. */
    private static final long LONG_BYTES = 64 * KIB;

    /** The same for two ranks over TCP, where blocks save no bytes and cost a round. */
    private static final long PAIR_LONG_BYTES = 512 * KIB;

    private record Row(Operation operation, Predicate<Situation> condition, Algorithm algorithm) {}

    private static final List<Row> ROWS = List.of(
            new Row(BARRIER, s -> s.crowded() && s.ranks() > FEW_RANKS, BARRIER_ALL_TO_ONE),
            new Row(BARRIER, _ -> true, BARRIER_DISSEMINATION),
            //
            new Row(BROADCAST, s -> s.oneHost() || s.ranks() <= 2, BROADCAST_DIRECT),
            new Row(BROADCAST, s -> s.bytes() >= s.ranks() * LONG_BYTES, BROADCAST_SCATTER_ALLGATHER),
            new Row(BROADCAST, s -> s.ranks() <= FEW_RANKS, BROADCAST_DIRECT),
            new Row(BROADCAST, _ -> true, BROADCAST_BINOMIAL_TREE),
            //
            new Row(ALLGATHER, Situation::oneHost, ALLGATHER_DIRECT),
            new Row(ALLGATHER, Situation::clustered, ALLGATHER_HIERARCHICAL),
            new Row(ALLGATHER, s -> s.ranks() <= FEW_RANKS, ALLGATHER_DIRECT),
            new Row(ALLGATHER, s -> s.bytes() < LONG_BYTES, ALLGATHER_BRUCK),
            new Row(ALLGATHER, _ -> true, ALLGATHER_RING),
            //
            new Row(ALLREDUCE, Situation::clustered, ALLREDUCE_HIERARCHICAL),
            new Row(ALLREDUCE, s -> s.ranks() <= FEW_RANKS && s.bytes() <= SHORT_BYTES, ALLREDUCE_DIRECT),
            new Row(ALLREDUCE, s -> isShortForAllreduce(s.bytes()), ALLREDUCE_ELIMINATION),
            new Row(ALLREDUCE, s -> s.hosts() == 2 && s.bytes() < PAIR_LONG_BYTES, ALLREDUCE_ELIMINATION),
            new Row(ALLREDUCE, s -> s.oneHost() || s.ranks() <= FEW_RANKS, ALLREDUCE_REDUCE_SCATTER_ALLGATHER),
            new Row(ALLREDUCE, s -> s.bytes() < s.ranks() * SHORT_BYTES, ALLREDUCE_ELIMINATION),
            new Row(ALLREDUCE, _ -> true, ALLREDUCE_RING),
            //
            new Row(REDUCE_SCATTER, s -> s.bytes() <= SHORT_BYTES, REDUCE_SCATTER_DIRECT),
            new Row(REDUCE_SCATTER, _ -> true, REDUCE_SCATTER_PAIRWISE),
            //
            new Row(ALLTOALL, s -> s.oneHost() || s.ranks() <= FEW_RANKS, ALLTOALL_DIRECT),
            new Row(ALLTOALL, s -> s.bytes() > 0 && s.bytes() <= SHORT_BYTES, ALLTOALL_DIRECT),
            new Row(ALLTOALL, _ -> true, ALLTOALL_ONE_FACTOR),
            //
            new Row(REDUCE, _ -> true, REDUCE_BINOMIAL_TREE),
            new Row(GATHER, _ -> true, GATHER_DIRECT),
            new Row(SCATTER, _ -> true, SCATTER_DIRECT),
            new Row(PREFIX_SUM, _ -> true, PREFIX_SUM_DOUBLING),
            new Row(FENCE, _ -> true, FENCE_MIXED));

    private SelectionTable() {}

    /** Chooses for an operation as {@link Planner#family} names it. */
    static Algorithm choose(Operation family, Situation situation) {
        return ROWS.stream()
                .filter(row -> row.operation() == family && row.condition().test(situation))
                .findFirst()
                .orElseThrow()
                .algorithm();
    }

    /** Whether an allreduce does better to send the whole buffer in few rounds than a block at a time. */
    static boolean isShortForAllreduce(long bytes) {
        return bytes < LONG_BYTES;
    }
}
