package io.p2pcomm.internal.collective;

import io.p2pcomm.internal.schedule.ScheduleBuilder;

/**
 * Every rank sends all its blocks at once, starting with the next rank's.
 *
 * <p>Cost: α + (p-1)mβ, in p-1 messages.
 */
final class AlltoallDirect {
    private AlltoallDirect() {}

    static void add(ScheduleBuilder steps, Team team, Blocks outgoing, Blocks incoming) {
        int me = team.me();
        for (int distance = 1; distance < team.size(); distance++) {
            int to = team.wrap(me + distance);
            int from = team.wrap(me - distance);
            steps.send(team.rank(to), outgoing.at(to), outgoing.count(to));
            steps.receive(team.rank(from), incoming.at(from), incoming.count(from));
        }
        steps.copy(outgoing.at(me), incoming.at(me), incoming.count(me));
        steps.endRound();
    }
}
