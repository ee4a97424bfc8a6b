package io.p2pcomm.internal.engine.call;

/** What a caller asked for, as ranks compare it and errors show it. The order is part of the wire format. */
public enum Verb {
    BARRIER("barrier", Count.NONE),
    BROADCAST("broadcast", Count.ELEMENTS),
    ALLGATHER("allgather", Count.ELEMENTS),
    ALLGATHERV("allgatherv", Count.CHECKSUM),
    ALLGATHERV_FINDING_COUNTS("allgatherv without counts", Count.TYPE_ONLY),
    REDUCE("reduce", Count.ELEMENTS),
    ALLREDUCE("allreduce", Count.ELEMENTS),
    REDUCE_SCATTER("reduceScatter", Count.ELEMENTS),
    GATHER("gather", Count.ELEMENTS),
    SCATTER("scatter", Count.ELEMENTS),
    ALLTOALL("alltoall", Count.ELEMENTS),
    ALLTOALLV("alltoallv", Count.TYPE_ONLY),
    PREFIX_SUM("prefixSum", Count.ELEMENTS),
    EXCLUSIVE_PREFIX_SUM("exclusivePrefixSum", Count.ELEMENTS),
    FENCE("fence", Count.NONE),
    SPLIT("split", Count.NONE),
    SEND("send", Count.ELEMENTS),
    RECV("recv", Count.ELEMENTS),
    SEND_VALUE("send of a value", Count.NONE),
    RECV_VALUE("recv of a value", Count.NONE),
    BROADCAST_VALUE("broadcast of a value", Count.NONE),
    ALLGATHER_VALUE("allgather of a value", Count.NONE),
    REDUCE_VALUE("reduce of a value", Count.NONE),
    ALLREDUCE_VALUE("allreduce of a value", Count.NONE),
    PREFIX_SUM_VALUE("prefixSum of a value", Count.NONE),
    EXCLUSIVE_PREFIX_SUM_VALUE("exclusivePrefixSum of a value", Count.NONE),
    STREAM_SETUP("onStream for the first time", Count.NONE),
    STREAM_BROADCAST("onStream.broadcast", Count.ELEMENTS),
    STREAM_ALLGATHER("onStream.allgather", Count.ELEMENTS),
    STREAM_ALLREDUCE("onStream.allreduce", Count.ELEMENTS),
    STREAM_REDUCE_SCATTER("onStream.reduceScatter", Count.ELEMENTS),
    STREAM_ALLTOALL("onStream.alltoall", Count.ELEMENTS),
    GROW("grow", Count.NONE),
    GATHERV("gatherv", Count.CHECKSUM),
    SCATTERV("scatterv", Count.CHECKSUM),
    REDUCE_SCATTERV("reduceScatterv", Count.CHECKSUM),
    PROBE("probe", Count.NONE),
    ALLTOALLV_FINDING_COUNTS("alltoallv without receive counts", Count.TYPE_ONLY),
    ALLTOALL_VALUE("alltoall of values", Count.NONE),
    GATHER_VALUE("gather of a value", Count.NONE),
    SCATTER_VALUE("scatter of values", Count.NONE);

    /** What the count in a call's header stands for. */
    enum Count {
        NONE,
        TYPE_ONLY,
        ELEMENTS,
        CHECKSUM
    }

    final String label;
    final Count count;

    Verb(String label, Count count) {
        this.label = label;
        this.count = count;
    }

    Verb onStream() {
        return switch (this) {
            case BROADCAST -> STREAM_BROADCAST;
            case ALLGATHER -> STREAM_ALLGATHER;
            case ALLREDUCE -> STREAM_ALLREDUCE;
            case REDUCE_SCATTER -> STREAM_REDUCE_SCATTER;
            case ALLTOALL -> STREAM_ALLTOALL;
            default -> throw new IllegalArgumentException(label + " cannot be ordered on a stream");
        };
    }

    public String label() {
        return label;
    }
}
