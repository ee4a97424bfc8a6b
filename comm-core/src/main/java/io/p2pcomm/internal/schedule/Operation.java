package io.p2pcomm.internal.schedule;

/** The collectives that have schedules. The order is part of the wire format. */
public enum Operation {
    BARRIER("barrier"),
    BROADCAST("broadcast"),
    ALLGATHER("allgather"),
    ALLGATHERV("allgatherv"),
    REDUCE("reduce"),
    ALLREDUCE("allreduce"),
    REDUCE_SCATTER("reduceScatter"),
    GATHER("gather"),
    SCATTER("scatter"),
    ALLTOALL("alltoall"),
    ALLTOALLV("alltoallv"),
    PREFIX_SUM("prefixSum"),
    EXCLUSIVE_PREFIX_SUM("exclusivePrefixSum"),
    /** Moves data as {@link #ALLGATHERV} does, and no rank finishes before all have begun. */
    FENCE("fence");

    private final String methodName;

    Operation(String methodName) {
        this.methodName = methodName;
    }

    public String methodName() {
        return methodName;
    }
}
