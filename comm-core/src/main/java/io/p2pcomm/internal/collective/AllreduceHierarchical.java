package io.p2pcomm.internal.collective;

import io.p2pcomm.internal.schedule.ScheduleBuilder;

/**
 * Each host reduces its own ranks' buffers, the hosts allreduce those partial results, and each host spreads the
 * result. Operands stay in rank order only if no hosts are interleaved.
 *
 * <p>A short buffer goes through each host's first rank. Cost, on h hosts of q ranks: (⌈log q⌉ + log h + 1)α.
 *
 * <p>A long one is split into lanes, as many as the smallest host has ranks, which cross side by side. Cost: (q + h)α,
 * and each host sends 2m(h-1)/h bytes to the others, however many ranks it has.
 */
final class AllreduceHierarchical {
    private AllreduceHierarchical() {}

    static void addThroughLeaders(ScheduleBuilder steps, Hosts hosts, Operands operands) {
        Team local = hosts.local();
        // A rank that is alone on its host has nothing to reduce there, and need not copy its input either.
        Operands ofHost = operands;
        if (local.size() > 1) {
            ReduceBinomialTree.add(steps, local, operands, 0, true);
            ofHost = operands.withInput(operands.output());
        }
        if (local.me() == 0) {
            AllreduceElimination.add(steps, hosts.across(0), ofHost);
        }
        BroadcastDirect.add(steps, local, operands.output(), operands.count(), 0);
    }

    static void addInLanes(ScheduleBuilder steps, Hosts hosts, Parts lanes) {
        Team local = hosts.local();
        Operands lane = lanes.of(local.me());
        if (local.size() > 1) {
            ReduceScatterPairwise.add(steps, local, lanes.inputs(), lane);
            lane = lane.withInput(lane.output());
        }
        if (local.me() < hosts.smallest()) {
            addAcrossHosts(steps, hosts.across(local.me()), lane);
        }
        AllgatherDirect.add(steps, Shares.inPlace(local, lanes.outputs()));
    }

    private static void addAcrossHosts(ScheduleBuilder steps, Team across, Operands lane) {
        Parts parts = Parts.split(lane, across.size());
        if (lane.ordered()) {
            // This is a segment of the lane, so its length decides which host gets an element. Combining from left to
            // right gives the same result on any of them.
            ReduceScatterDirect.add(steps, across, parts.inputs(), parts.of(across.me()));
            AllgatherDirect.add(steps, Shares.inPlace(across, parts.outputs()));
        } else {
            AllreduceReduceScatterAllgather.add(steps, across, parts);
        }
    }
}
