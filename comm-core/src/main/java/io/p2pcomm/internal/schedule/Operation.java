package io.p2pcomm.internal.schedule;

/** The collectives that have schedules. The order is part of the wire format. */
public enum Operation {
    BARRIER("barrier"),
    BROADCAST("broadcast", Flow.FROM_ROOT, false),
    ALLGATHER("allgather"),
    ALLGATHERV("allgatherv"),
    REDUCE("reduce", Flow.TO_ROOT, false),
    ALLREDUCE("allreduce"),
    REDUCE_SCATTER("reduceScatter", Flow.AMONG_ALL, true),
    GATHER("gather", Flow.TO_ROOT, false),
    SCATTER("scatter", Flow.FROM_ROOT, true),
    ALLTOALL("alltoall", Flow.AMONG_ALL, true),
    ALLTOALLV("alltoallv", Flow.AMONG_ALL, true),
    PREFIX_SUM("prefixSum"),
    EXCLUSIVE_PREFIX_SUM("exclusivePrefixSum"),
    /** Moves data as {@link #ALLGATHERV} does, and no rank finishes before all have begun. */
    FENCE("fence");

    private enum Flow {
        AMONG_ALL,
        FROM_ROOT,
        TO_ROOT
    }

    private final String methodName;
    private final boolean fromRoot;
    private final boolean toRoot;
    private final boolean deals;

    Operation(String methodName) {
        this(methodName, Flow.AMONG_ALL, false);
    }

    Operation(String methodName, Flow flow, boolean deals) {
        this.methodName = methodName;
        this.fromRoot = flow == Flow.FROM_ROOT;
        this.toRoot = flow == Flow.TO_ROOT;
        this.deals = deals;
    }

    public String methodName() {
        return methodName;
    }

    /** Whether an input has a block of its own for each rank. */
    public boolean deals() {
        return deals;
    }

    /** Whether only the root has an input. */
    public boolean isFromRoot() {
        return fromRoot;
    }

    /** Whether only the root has a result. */
    public boolean isToRoot() {
        return toRoot;
    }
}
