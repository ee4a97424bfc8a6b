package io.p2pcomm.internal.collective;

import io.p2pcomm.internal.schedule.Place;
import io.p2pcomm.internal.schedule.ScheduleBuilder;

/**
 * In round k each rank swaps the total of its subcube with the rank whose number differs in bit k, and the higher of the
 * two also joins it to its prefix. Missing partners are skipped: a subcube below an existing rank is always complete.
 * No total is needed after the last round, so there the lower rank only sends.
 *
 * <p>Cost: ⌈log p⌉(α + mβ).
 */
final class PrefixSumHypercube {
    private PrefixSumHypercube() {}

    static void add(ScheduleBuilder steps, Team team, Scan scan) {
        int me = team.me();
        Operands operands = scan.start(steps);
        long count = operands.count();
        Place output = operands.output();
        Place total = operands.input();
        Place prefix = scan.exclusive() ? null : total;
        Blocks totals = Blocks.strided(steps.scratch(team.size() > 2 ? 2 * count : 0), count, count);
        for (int bit = 1; bit < team.size(); bit *= 2) {
            int partner = me ^ bit;
            if (partner >= team.size()) {
                continue;
            }
            int peer = team.rank(partner);
            boolean lastRound = 2 * bit >= team.size();
            Place next = totals.at(total.equals(totals.at(0)) ? 1 : 0);
            if (partner > me) {
                steps.send(peer, total, count);
                if (!lastRound) {
                    steps.receiveReduce(peer, total, next, count, false);
                }
            } else if (lastRound) {
                if (prefix == null) {
                    steps.receive(peer, output, count);
                } else {
                    steps.receiveReduce(peer, prefix, output, count, true);
                }
                prefix = output;
            } else {
                steps.send(peer, total, count);
                steps.receive(peer, next, count);
                steps.endRound();
                // The total moves out of the input before the prefix is written, as the two may be one buffer.
                Place lower = next;
                next = totals.at(lower.equals(totals.at(0)) ? 1 : 0);
                steps.reduce(lower, total, next, count);
                steps.endRound();
                if (prefix == null) {
                    steps.copy(lower, output, count);
                } else {
                    steps.reduce(lower, prefix, output, count);
                }
                prefix = output;
            }
            steps.endRound();
            total = next;
        }
        if (prefix != null) {
            steps.copy(prefix, output, count);
            steps.endRound();
        }
        scan.finish(steps);
    }
}
