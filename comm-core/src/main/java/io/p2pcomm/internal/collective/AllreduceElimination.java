package io.p2pcomm.internal.collective;

import io.p2pcomm.internal.schedule.Place;
import io.p2pcomm.internal.schedule.ScheduleBuilder;

/**
 * A hypercube for any number of ranks: those beyond a power of two hand their operand to a neighbour, sit out, and get
 * the result from it. See {@link Pairing}.
 *
 * <p>Cost: (⌊log p⌋ + 2)(α + mβ), or the hypercube's for a power of two.
 */
final class AllreduceElimination {
    private AllreduceElimination() {}

    static void add(ScheduleBuilder steps, Team team, Operands operands) {
        int me = team.me();
        long count = operands.count();
        Pairing pairing = Pairing.of(team);
        Team cube = new Team(
                pairing.corner(me),
                pairing.corners(),
                corner -> team.rank(pairing.member(corner)),
                corner -> team.weight(0, pairing.member(corner)));
        if (pairing.sitsOut(me)) {
            steps.send(team.rank(me - 1), operands.input(), count);
            steps.endRound();
            steps.receive(team.rank(me - 1), operands.output(), count);
        } else if (pairing.isPaired(me)) {
            Place both = steps.scratch(count);
            steps.receiveReduce(
                    team.rank(me + 1), operands.input(), both, count, false, team.weight(me), team.weight(me + 1));
            steps.endRound();
            AllreduceHypercube.add(steps, cube, operands.withInput(both));
            steps.send(team.rank(me + 1), operands.output(), count);
        } else {
            AllreduceHypercube.add(steps, cube, operands);
        }
        steps.endRound();
    }
}
