package io.p2pcomm.internal.collective;

import io.p2pcomm.internal.schedule.Place;
import io.p2pcomm.internal.schedule.ScheduleBuilder;

/**
 * Rank 0 takes every rank's buffer in turn, reducing it as it arrives, and sends the result to all. The others wait only
 * once, which suits ranks that take turns on a core.
 *
 * <p>Cost: pα + 2(p-1)mβ; the first p-1 rounds do not wait for each other where sends are buffered.
 */
final class AllreduceGatherAtRoot {
    private AllreduceGatherAtRoot() {}

    static void add(ScheduleBuilder steps, Team team, Operands operands) {
        long count = operands.count();
        if (team.me() == 0) {
            Place partial = operands.input();
            for (int member = 1; member < team.size(); member++) {
                steps.receiveReduce(
                        team.rank(member),
                        partial,
                        operands.output(),
                        count,
                        false,
                        team.weight(0, member),
                        team.weight(member));
                steps.endRound();
                partial = operands.output();
            }
            steps.copy(partial, operands.output(), count);
        } else {
            steps.send(team.rank(0), operands.input(), count);
        }
        steps.endRound();
        BroadcastDirect.add(steps, team, operands.output(), count, 0);
    }
}
