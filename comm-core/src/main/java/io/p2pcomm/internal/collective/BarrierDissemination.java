package io.p2pcomm.internal.collective;

import io.p2pcomm.internal.schedule.Place;
import io.p2pcomm.internal.schedule.ScheduleBuilder;

/**
 * In round k every rank signals the one 2^k places after it. After that round it has heard, at first or second hand,
 * from the 2^(k+1) - 1 ranks before it.
 *
 * <p>Cost: ⌈log p⌉α.
 */
final class BarrierDissemination {
    private BarrierDissemination() {}

    static void add(ScheduleBuilder steps, Team team) {
        Place nothing = steps.scratch(0);
        for (int distance = 1; distance < team.size(); distance *= 2) {
            steps.send(team.rank(team.me() + distance), nothing, 0);
            steps.receive(team.rank(team.me() - distance), nothing, 0);
            steps.endRound();
        }
    }
}
