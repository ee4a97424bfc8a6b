package io.p2pcomm.internal.collective;

import io.p2pcomm.internal.schedule.ScheduleBuilder;

/**
 * The root sends every rank its share.
 *
 * <p>Cost: α + (p-1)mβ.
 */
final class ScatterDirect {
    private ScatterDirect() {}

    /** Moves each block of the root's {@code shares.all()} to its member's {@code shares.own()}. */
    static void add(ScheduleBuilder steps, Shares shares, int root) {
        Team team = shares.team();
        long count = shares.all().count(team.me());
        if (team.me() == root) {
            for (int distance = 1; distance < team.size(); distance++) {
                shares.send(steps, root + distance, root + distance, 1);
            }
            steps.copy(shares.all().at(root), shares.own(), count);
        } else {
            steps.receive(team.rank(root), shares.own(), count);
        }
        steps.endRound();
    }
}
