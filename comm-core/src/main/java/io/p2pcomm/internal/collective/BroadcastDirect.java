package io.p2pcomm.internal.collective;

import io.p2pcomm.internal.schedule.Place;
import io.p2pcomm.internal.schedule.ScheduleBuilder;

/**
 * The root sends the buffer to every rank at once; over shared memory it is written once for all of them.
 *
 * <p>Cost: α + (p-1)mβ.
 */
final class BroadcastDirect {
    private BroadcastDirect() {}

    static void add(ScheduleBuilder steps, Team team, Place buffer, long count, int root) {
        if (team.me() == root) {
            for (int distance = 1; distance < team.size(); distance++) {
                steps.send(team.rank(root + distance), buffer, count);
            }
        } else {
            steps.receive(team.rank(root), buffer, count);
        }
        steps.endRound();
    }
}
