package io.p2pcomm.internal.collective;

import io.p2pcomm.internal.schedule.Place;
import io.p2pcomm.internal.schedule.ScheduleBuilder;

/**
 * In round k every rank passes its partial result to the rank 2^k places after it, so the run of ranks that a partial
 * result covers doubles. An exclusive sum first moves every operand up one rank, and goes on without rank 0.
 *
 * <p>Cost: ⌈log p⌉(α + mβ); exclusive, (1 + ⌈log (p-1)⌉)(α + mβ).
 */
final class PrefixSumDoubling {
    private PrefixSumDoubling() {}

    static void add(ScheduleBuilder steps, Team team, Scan scan) {
        int me = team.me();
        Operands operands = scan.start(steps);
        long count = operands.count();
        int first = scan.exclusive() ? 1 : 0;
        boolean last = me == team.size() - 1;
        if (scan.exclusive() && !last) {
            steps.send(team.rank(me + 1), operands.input(), count);
        }
        if (me < first) {
            steps.endRound();
            scan.finish(steps);
            return;
        }
        int doublings = Integer.SIZE - Integer.numberOfLeadingZeros(me - first);
        Partial partial = new Partial(steps, operands, first + doublings);
        if (scan.exclusive()) {
            steps.receive(team.rank(me - 1), partial.advance(!last), count);
            steps.endRound();
        }
        for (int distance = 1; distance < team.size(); distance *= 2) {
            Place mine = partial.current();
            boolean sends = me + distance < team.size();
            if (sends) {
                steps.send(team.rank(me + distance), mine, count);
            }
            if (me - distance >= first) {
                steps.receiveReduce(team.rank(me - distance), mine, partial.advance(sends), count, true);
            }
            steps.endRound();
        }
        partial.finish();
    }
}
