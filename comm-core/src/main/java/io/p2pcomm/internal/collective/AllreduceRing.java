package io.p2pcomm.internal.collective;

import io.p2pcomm.internal.schedule.ScheduleBuilder;

/**
 * Each block goes round the ring once, picking up an operand at every rank, and once more to be spread. A block's first
 * lap starts in mid-ring, so where order matters a {@link ReduceScatterPairwise} takes its place, at the same cost.
 *
 * <p>Cost: 2(p-1)(α + m/p β).
 */
final class AllreduceRing {
    private AllreduceRing() {}

    static void add(ScheduleBuilder steps, Team team, Parts parts) {
        int me = team.me();
        Blocks inputs = parts.inputs();
        Blocks outputs = parts.outputs();
        if (parts.ordered() || team.size() == 1) {
            ReduceScatterPairwise.add(steps, team, inputs, parts.of(me));
        } else {
            for (int hop = 1; hop < team.size(); hop++) {
                int out = team.wrap(me - hop);
                int in = team.wrap(me - hop - 1);
                steps.send(team.rank(me + 1), hop == 1 ? inputs.at(out) : outputs.at(out), inputs.count(out));
                steps.receiveReduce(team.rank(me - 1), inputs.at(in), outputs.at(in), inputs.count(in), true, 1, hop);
                steps.endRound();
            }
        }
        AllgatherRing.add(steps, Shares.inPlace(team, outputs));
    }
}
