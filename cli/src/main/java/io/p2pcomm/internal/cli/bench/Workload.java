package io.p2pcomm.internal.cli.bench;

import java.util.Locale;

/** The operations that bench times. Sizes, counts and factors are those of nccl-tests, where it has the operation. */
public enum Workload {
    ALLGATHER,
    ALLGATHERV,
    ALLREDUCE,
    ALLTOALL,
    ALLTOALLV,
    BARRIER,
    BROADCAST,
    EXCLUSIVE_PREFIX_SUM,
    FENCE,
    GATHER,
    GATHERV,
    PREFIX_SUM,
    REDUCE,
    REDUCE_SCATTER,
    REDUCE_SCATTERV,
    SCATTER,
    SCATTERV,
    SENDRECV;

    /** Returns what turns algbw into busbw, the rate at which the busiest link has to carry data. */
    double busFactor(int ranks) {
        double others = (ranks - 1.0) / ranks;
        return this == ALLREDUCE ? 2 * others : isSplit() ? others : 1;
    }

    /** Returns how many times {@code count} elements make up the size. */
    int blocks(int ranks) {
        return isSplit() ? ranks : 1;
    }

    boolean sendsToEach() {
        return switch (this) {
            case ALLTOALL, ALLTOALLV, REDUCE_SCATTER, REDUCE_SCATTERV, SCATTER, SCATTERV -> true;
            default -> false;
        };
    }

    boolean receivesFromEach() {
        return switch (this) {
            case ALLGATHER, ALLGATHERV, ALLTOALL, ALLTOALLV, FENCE, GATHER, GATHERV -> true;
            default -> false;
        };
    }

    public boolean reduces() {
        return this == ALLREDUCE || this == REDUCE || this == REDUCE_SCATTER || this == REDUCE_SCATTERV || isScan();
    }

    boolean isScan() {
        return this == PREFIX_SUM || this == EXCLUSIVE_PREFIX_SUM;
    }

    private boolean isSplit() {
        return sendsToEach() || receivesFromEach();
    }

    @Override
    public String toString() {
        return name().toLowerCase(Locale.ROOT);
    }
}
