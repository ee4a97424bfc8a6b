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

import io.p2pcomm.Algorithm;
import io.p2pcomm.internal.schedule.Operation;

/** Chooses the algorithm when none is forced. docs/algorithms.md has an outline. */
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

    private SelectionTable() {}

    /** Chooses for an operation as {@link Planner#family} names it. */
    static Algorithm choose(Operation family, Situation s) {
        boolean few = s.ranks() <= FEW_RANKS;
        boolean brief = s.bytes() <= SHORT_BYTES;
        return switch (family) {
            case BARRIER -> s.crowded() && !few ? BARRIER_ALL_TO_ONE : BARRIER_DISSEMINATION;
            case BROADCAST -> broadcast(s, few);
            case ALLGATHER -> allgather(s, few);
            case ALLREDUCE -> s.oneHost() ? allreduceOnOneHost(s.ranks(), s.bytes()) : allreduce(s, few);
            case REDUCE_SCATTER -> reduceScatter(s.bytes());
            case ALLTOALL -> s.oneHost() || few || (brief && s.bytes() > 0) ? ALLTOALL_DIRECT : ALLTOALL_ONE_FACTOR;
            case REDUCE -> REDUCE_BINOMIAL_TREE;
            case GATHER -> GATHER_DIRECT;
            case SCATTER -> SCATTER_DIRECT;
            case PREFIX_SUM -> PREFIX_SUM_DOUBLING;
            case FENCE -> FENCE_MIXED;
            default -> throw new IllegalArgumentException(family + " uses another operation's algorithms");
        };
    }

    private static Algorithm broadcast(Situation s, boolean few) {
        if (s.oneHost() || s.ranks() <= 2) {
            return BROADCAST_DIRECT;
        }
        if (s.bytes() >= s.ranks() * LONG_BYTES) {
            return BROADCAST_SCATTER_ALLGATHER;
        }
        return few ? BROADCAST_DIRECT : BROADCAST_BINOMIAL_TREE;
    }

    private static Algorithm allgather(Situation s, boolean few) {
        if (!s.oneHost() && s.clustered()) {
            return ALLGATHER_HIERARCHICAL;
        }
        if (s.oneHost() || few) {
            return ALLGATHER_DIRECT;
        }
        return s.bytes() < LONG_BYTES ? ALLGATHER_BRUCK : ALLGATHER_RING;
    }

    static Algorithm reduceScatter(long bytes) {
        return bytes <= SHORT_BYTES ? REDUCE_SCATTER_DIRECT : REDUCE_SCATTER_PAIRWISE;
    }

    static Algorithm allreduceOnOneHost(int ranks, long bytes) {
        if (ranks <= FEW_RANKS && bytes <= SHORT_BYTES) {
            return ALLREDUCE_DIRECT;
        }
        return isShortForAllreduce(bytes) ? ALLREDUCE_ELIMINATION : ALLREDUCE_REDUCE_SCATTER_ALLGATHER;
    }

    private static Algorithm allreduce(Situation s, boolean few) {
        if (s.clustered()) {
            return ALLREDUCE_HIERARCHICAL;
        }
        if (few && s.bytes() <= SHORT_BYTES) {
            return ALLREDUCE_DIRECT;
        }
        if (isShortForAllreduce(s.bytes()) || (s.hosts() == 2 && s.bytes() < PAIR_LONG_BYTES)) {
            return ALLREDUCE_ELIMINATION;
        }
        if (few) {
            return ALLREDUCE_REDUCE_SCATTER_ALLGATHER;
        }
        return s.bytes() < s.ranks() * SHORT_BYTES ? ALLREDUCE_ELIMINATION : ALLREDUCE_RING;
    }

    /** Whether an allreduce does better to send the whole buffer in few rounds than a block at a time. */
    static boolean isShortForAllreduce(long bytes) {
        return bytes < LONG_BYTES;
    }
}
