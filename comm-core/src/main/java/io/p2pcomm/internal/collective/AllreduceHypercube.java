package io.p2pcomm.internal.collective;

import io.p2pcomm.internal.schedule.Place;
import io.p2pcomm.internal.schedule.ScheduleBuilder;

/**
 * In round k each rank swaps partial results with the rank whose number differs in bit k. Both put the lower rank's on
 * the left, so they get the same bits. The team's size has to be a power of two.
 *
 * <p>Cost: (log p)(α + mβ).
 */
final class AllreduceHypercube {
    private AllreduceHypercube() {}

    static void add(ScheduleBuilder steps, Team team, Operands operands) {
        Partial partial = new Partial(steps, operands, Integer.numberOfTrailingZeros(team.size()));
        for (int bit = 1; bit < team.size(); bit *= 2) {
            int partner = team.me() ^ bit;
            int first = team.me() & -bit;
            Place mine = partial.current();
            steps.send(team.rank(partner), mine, operands.count());
            steps.receiveReduce(
                    team.rank(partner),
                    mine,
                    partial.advance(true),
                    operands.count(),
                    partner < team.me(),
                    team.weight(first, first + bit),
                    team.weight(first ^ bit, (first ^ bit) + bit));
            steps.endRound();
        }
        partial.finish();
    }
}
