package io.p2pcomm.internal.collective;

import io.p2pcomm.internal.schedule.Place;
import io.p2pcomm.internal.schedule.ScheduleBuilder;

/**
 * Every rank sends all its blocks at once, and then combines the p operands of its own from left to right. It waits for
 * peers only once, at the price of parking their operands in scratch space.
 *
 * <p>Cost: α + (p-1)mβ, in p-1 messages.
 */
final class ReduceScatterDirect {
    private ReduceScatterDirect() {}

    /** Sends each other member its block of {@code inputs}, and reduces theirs with {@code own}. */
    static void add(ScheduleBuilder steps, Team team, Blocks inputs, Operands own) {
        int me = team.me();
        int size = team.size();
        long count = own.count();
        Place[] operands = new Place[size];
        operands[me] = own.input();
        // Members 0 and 1 hold one of the first two operands, and can combine the other as it arrives.
        boolean headStart = me < 2 && size > 1;
        for (int distance = 1; distance < size; distance++) {
            int to = team.wrap(me + distance);
            int from = team.wrap(me - distance);
            steps.send(team.rank(to), inputs.at(to), inputs.count(to));
            boolean straightToOutput = size == 2 && !inputs.at(to).equals(own.output());
            operands[from] = straightToOutput ? own.output() : steps.scratch(count);
            if (headStart && from < 2) {
                steps.receiveReduce(
                        team.rank(from),
                        own.input(),
                        operands[from],
                        count,
                        from < me,
                        team.weight(me),
                        team.weight(from));
            } else {
                steps.receive(team.rank(from), operands[from], count);
            }
        }
        steps.endRound();

        Place partial = operands[headStart ? 1 - me : 0];
        for (int member = headStart ? 2 : 1; member < size; member++) {
            Place into = member == size - 1 ? own.output() : partial;
            steps.reduce(partial, operands[member], into, count, team.weight(0, member), team.weight(member));
            steps.endRound();
            partial = into;
        }
        steps.copy(partial, own.output(), count);
        steps.endRound();
    }
}
