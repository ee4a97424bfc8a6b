package io.p2pcomm.internal.collective;

import io.p2pcomm.Algorithm;
import io.p2pcomm.internal.schedule.Operation;

/**
 * How an algorithm brackets the operands of one element. Floats are not associative, so a rank that sees all operands at
 * once has to follow this to get the algorithm's bits.
 */
public enum ReductionOrder {
    /** ((0 1) 2) 3 */
    LEFT_TO_RIGHT,

    /** ((2 1) 0) 3, for an element that rank 2 owns. */
    DOWN_THE_RING,

    /** ((0 1) (2 3)) 4. See {@link BinomialTree}. */
    BINOMIAL,

    /** ((0 1) 2) (3 4). See {@link Pairing}. */
    HYPERCUBE,

    /** 0 ((1 2) (3 4)). See {@link PrefixSumDoubling}. */
    DOUBLING;

    /**
     * The order of the algorithm that ranks of one host choose for a reduction.
     *
     * @param bytes as in {@link Situation}
     * @param ordered whether the operands have to stay in rank order
     */
    public static ReductionOrder onOneHost(Operation operation, int ranks, long bytes, boolean ordered) {
        Algorithm algorithm = switch (operation) {
            case ALLREDUCE -> SelectionTable.allreduceOnOneHost(ranks, bytes);
            case REDUCE_SCATTER -> SelectionTable.reduceScatter(bytes);
            case REDUCE -> Algorithm.REDUCE_BINOMIAL_TREE;
            default -> Algorithm.PREFIX_SUM_DOUBLING;
        };
        return switch (algorithm) {
            case ALLREDUCE_DIRECT, REDUCE_SCATTER_DIRECT -> LEFT_TO_RIGHT;
            case ALLREDUCE_ELIMINATION -> HYPERCUBE;
            case REDUCE_BINOMIAL_TREE -> BINOMIAL;
            case PREFIX_SUM_DOUBLING -> DOUBLING;
            default -> ordered ? LEFT_TO_RIGHT : DOWN_THE_RING;
        };
    }

    /** The rank whose operand has this place in the order. */
    public int rankAt(int place, int owner, int ranks) {
        return this == DOWN_THE_RING ? Math.floorMod(owner - place, ranks) : place;
    }

    /** Where the outermost bracket cuts the places from {@code first} up to {@code end}, of which there are two or more. */
    public int cut(int first, int end, int ranks) {
        return switch (this) {
            case LEFT_TO_RIGHT, DOWN_THE_RING -> end - 1;
            case BINOMIAL -> first + Integer.highestOneBit(end - first - 1);
            case DOUBLING -> end - Integer.highestOneBit(end - first - 1);
            case HYPERCUBE -> Pairing.cut(first, end, ranks);
        };
    }
}
