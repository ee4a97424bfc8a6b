package io.p2pcomm.internal.collective;

import io.p2pcomm.internal.schedule.Place;
import io.p2pcomm.internal.schedule.ScheduleBuilder;

/**
 * In round k every rank sends the rank k places after it that rank's block, and reduces what the rank k places before it
 * sends as it arrives. Operands come from the ranks below, downwards, and then from the top rank downwards; where order
 * matters, that second run is combined apart and joined on at the end.
 *
 * <p>Cost: (p-1)(α + mβ).
 */
final class ReduceScatterPairwise {
    private ReduceScatterPairwise() {}

    /** Sends each other member its block of {@code inputs}, and reduces theirs with {@code own}. */
    static void add(ScheduleBuilder steps, Team team, Blocks inputs, Operands own) {
        int me = team.me();
        int top = team.size() - 1;
        long count = own.count();
        Place partial = own.input();
        Place above = own.ordered() && top - me > 1 ? steps.scratch(count) : null;
        int weight = team.weight(me);
        for (int distance = 1; distance <= top; distance++) {
            int to = team.wrap(me + distance);
            int from = team.wrap(me - distance);
            steps.send(team.rank(to), inputs.at(to), inputs.count(to));
            if (from < me || above == null) {
                steps.receiveReduce(
                        team.rank(from), partial, own.output(), count, from < me, weight, team.weight(from));
                weight += team.weight(from);
                partial = own.output();
            } else if (from == top) {
                steps.receive(team.rank(from), above, count);
            } else {
                steps.receiveReduce(
                        team.rank(from), above, above, count, true, team.weight(from + 1, top + 1), team.weight(from));
            }
            steps.endRound();
        }
        if (above == null) {
            steps.copy(partial, own.output(), count);
        } else {
            steps.reduce(partial, above, own.output(), count, weight, team.weight(me + 1, top + 1));
        }
        steps.endRound();
    }
}
