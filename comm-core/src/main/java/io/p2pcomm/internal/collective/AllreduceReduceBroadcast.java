package io.p2pcomm.internal.collective;

import io.p2pcomm.internal.schedule.ScheduleBuilder;

/**
 * A binomial reduce to rank 0, then a binomial broadcast.
 *
 * <p>Cost: 2⌈log p⌉(α + mβ), in only 2(p-1) messages altogether.
 */
final class AllreduceReduceBroadcast {
    private AllreduceReduceBroadcast() {}

    static void add(ScheduleBuilder steps, Team team, Operands operands) {
        ReduceBinomialTree.add(steps, team, operands, 0, true);
        BroadcastBinomialTree.add(steps, team, operands.output(), operands.count(), 0);
    }
}
