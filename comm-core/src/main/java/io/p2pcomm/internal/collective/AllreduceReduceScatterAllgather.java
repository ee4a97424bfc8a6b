package io.p2pcomm.internal.collective;

import io.p2pcomm.internal.schedule.ScheduleBuilder;

/**
 * Each rank reduces one block of the buffer, straight into its place in the output, and sends it to every other. Each
 * element is reduced on one rank only, and nothing is copied locally.
 *
 * <p>Cost: pα + 2m(p-1)/p β.
 */
final class AllreduceReduceScatterAllgather {
    private AllreduceReduceScatterAllgather() {}

    static void add(ScheduleBuilder steps, Team team, Parts parts) {
        ReduceScatterPairwise.add(steps, team, parts.inputs(), parts.of(team.me()));
        AllgatherDirect.add(steps, Shares.inPlace(team, parts.outputs()));
    }
}
