package io.p2pcomm.internal.collective;

import io.p2pcomm.internal.schedule.Place;
import io.p2pcomm.internal.schedule.ScheduleBuilder;

/**
 * Every rank reports to the root, which releases them all once it has heard from all.
 *
 * <p>Cost: 2α, and 2(p-1) messages at the root.
 */
final class BarrierAllToOne {
    private BarrierAllToOne() {}

    static void add(ScheduleBuilder steps, Team team, int root) {
        Place nothing = steps.scratch(0);
        GatherDirect.add(steps, new Shares(team, nothing, Blocks.strided(nothing, 0, 0)), root);
        BroadcastDirect.add(steps, team, nothing, 0, root);
    }
}
