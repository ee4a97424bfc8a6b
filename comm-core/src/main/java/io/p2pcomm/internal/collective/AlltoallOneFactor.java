package io.p2pcomm.internal.collective;

import io.p2pcomm.internal.schedule.ScheduleBuilder;

/**
 * In each round the ranks pair off and swap a block. Among an odd number, round k pairs the ranks whose sum is k modulo
 * that number, which leaves one idle. Among an even number, the last rank stays out of the sum and takes the idle one.
 *
 * <p>Cost: (p-1)(α + mβ) for even p, p(α + mβ) for odd.
 */
final class AlltoallOneFactor {
    private AlltoallOneFactor() {}

    static void add(ScheduleBuilder steps, Team team, Blocks outgoing, Blocks incoming) {
        int me = team.me();
        int odd = team.size() % 2 == 1 ? team.size() : team.size() - 1;
        steps.copy(outgoing.at(me), incoming.at(me), incoming.count(me));
        for (int round = 0; round < odd; round++) {
            int idle = (round % 2 == 0 ? round : round + odd) / 2;
            int partner = me == odd ? idle : me == idle ? odd : Math.floorMod(round - me, odd);
            if (partner < team.size()) {
                steps.send(team.rank(partner), outgoing.at(partner), outgoing.count(partner));
                steps.receive(team.rank(partner), incoming.at(partner), incoming.count(partner));
                steps.endRound();
            }
        }
    }
}
