package io.p2pcomm.internal.collective;

import io.p2pcomm.internal.schedule.Shape;
import io.p2pcomm.internal.schedule.Topology;

/**
 * All that the choice of an algorithm may depend on, which is only what every rank agrees on.
 *
 * @param bytes one rank's share (the mean share where they differ), or the whole buffer of a broadcast, reduce, allreduce
 *     or prefix sum; zero for alltoallv, whose counts each rank knows only in part
 * @param crowded whether some host has more ranks than cores
 */
record Situation(int ranks, int hosts, boolean crowded, long bytes) {
    static Situation of(Topology topology, Hosts hosts, Shape shape) {
        long count = switch (shape.operation()) {
            case ALLGATHERV, FENCE ->
                Math.ceilDiv(
                        shape.recvCounts().stream().mapToLong(Long::longValue).sum(), topology.size());
            case ALLTOALLV -> 0;
            default -> shape.wholeCount();
        };
        return new Situation(topology.size(), hosts.count(), topology.crowded(), count * shape.elementBytes());
    }

    /** Whether all ranks share memory. */
    boolean oneHost() {
        return hosts == 1;
    }

    /** Whether there are several hosts, and some ranks share one. */
    boolean clustered() {
        return hosts > 1 && hosts < ranks;
    }
}
