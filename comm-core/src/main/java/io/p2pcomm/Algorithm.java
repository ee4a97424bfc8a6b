package io.p2pcomm;

/**
 * An algorithm that can be forced for an operation, in place of the library's own choice. Each works for any number of
 * ranks. One for allgather also applies to allgatherv, one for alltoall to alltoallv, and one for prefix sums to both
 * kinds. Later releases may add algorithms.
 */
public enum Algorithm {
    // The order is part of the wire format: add at the end.

    /** Every rank reports to a root, which then releases them all. A barrier that names a root always uses this. */
    BARRIER_ALL_TO_ONE,
    /** Every rank signals the ranks 1, 2, 4, ... places after it. */
    BARRIER_DISSEMINATION,
    /** The root sends to every rank. */
    BROADCAST_DIRECT,
    /** The number of ranks that have the data doubles in each round. */
    BROADCAST_BINOMIAL_TREE,
    /** The root deals out a block to each rank, and the blocks go round a ring. */
    BROADCAST_SCATTER_ALLGATHER,
    /** Every rank sends its share to every other. */
    ALLGATHER_DIRECT,
    /** Shares go round a ring. */
    ALLGATHER_RING,
    /** Pairs of ranks swap all that they have, at doubling distances. */
    ALLGATHER_RECURSIVE_DOUBLING,
    /** Every rank passes all that it has to the ranks 1, 2, 4, ... places before it. */
    ALLGATHER_BRUCK,
    /** A share crosses to each other host once, and spreads there. */
    ALLGATHER_HIERARCHICAL,
    /** The number of partial results halves in each round. */
    REDUCE_BINOMIAL_TREE,
    /** Every rank sends its whole buffer to every other. */
    ALLREDUCE_DIRECT,
    /** A binomial reduce, then a binomial broadcast. */
    ALLREDUCE_REDUCE_BROADCAST,
    /** Rank 0 combines every rank's buffer and sends the result back. */
    ALLREDUCE_GATHER_AT_ROOT,
    /** Pairs swap partial results along each dimension. Becomes elimination unless the ranks number a power of two. */
    ALLREDUCE_HYPERCUBE,
    /** The ranks beyond a power of two hand their operands to a neighbour and sit out a hypercube. */
    ALLREDUCE_ELIMINATION,
    /** Each rank reduces one block, then sends it to every other. */
    ALLREDUCE_REDUCE_SCATTER_ALLGATHER,
    /** Blocks go round a ring twice: to be reduced, then to be spread. */
    ALLREDUCE_RING,
    /** Each host reduces its own ranks' buffers, and only those partial results cross between hosts. */
    ALLREDUCE_HIERARCHICAL,
    /** Every rank sends all its blocks at once. */
    REDUCE_SCATTER_DIRECT,
    /** Every rank sends one block and reduces one in each round. */
    REDUCE_SCATTER_PAIRWISE,
    /** Every rank sends to the root. */
    GATHER_DIRECT,
    /** The root sends to every rank. */
    SCATTER_DIRECT,
    /** Every rank sends all its blocks at once. */
    ALLTOALL_DIRECT,
    /** In each round the ranks pair off and swap a block. */
    ALLTOALL_ONE_FACTOR,
    /** Every rank passes its partial result to the ranks 1, 2, 4, ... places after it. */
    PREFIX_SUM_DOUBLING,
    /** Pairs swap the totals of their subcubes along each dimension. */
    PREFIX_SUM_HYPERCUBE,
    /** Blobs go up a binomial tree and down again. */
    FENCE_TREE,
    /** Blobs go round a ring. */
    FENCE_RING,
    /** The tree when no rank has data, otherwise the ring. */
    FENCE_MIXED
}
