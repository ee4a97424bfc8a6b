package io.p2pcomm.internal.collective;

import io.p2pcomm.internal.schedule.ScheduleBuilder;

/**
 * Every rank sends its share straight to its place at the root.
 *
 * <p>Cost: α + (p-1)mβ.
 */
final class GatherDirect {
    private GatherDirect() {}

    static void add(ScheduleBuilder steps, Shares shares, int root) {
        Team team = shares.team();
        if (team.me() == root) {
            for (int distance = 1; distance < team.size(); distance++) {
                shares.receive(steps, root + distance, root + distance, 1);
            }
            shares.keepOwn(steps);
        } else {
            shares.send(steps, root, team.me(), 1);
        }
        steps.endRound();
    }
}
