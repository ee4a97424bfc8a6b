package io.p2pcomm.internal.collective;

import io.p2pcomm.internal.schedule.Place;
import io.p2pcomm.internal.schedule.ScheduleBuilder;

/**
 * The root deals out one block to each rank, and the blocks go round a ring that is cut just before the root, which has
 * them all. No rank sends more than twice the buffer, however many there are.
 *
 * <p>Cost: pα + 2m(p-1)/p β.
 */
final class BroadcastScatterAllgather {
    private BroadcastScatterAllgather() {}

    static void add(ScheduleBuilder steps, Team team, Place buffer, long count, int root) {
        int me = team.me();
        Shares shares = Shares.inPlace(team, Blocks.split(buffer, count, team.size()));
        ScatterDirect.add(steps, shares, root);
        for (int age = 0; age < team.size() - 1; age++) {
            if (team.wrap(me + 1) != root) {
                shares.send(steps, me + 1, me - age, 1);
            }
            if (me != root) {
                shares.receive(steps, me - 1, me - 1 - age, 1);
            }
            steps.endRound();
        }
    }
}
