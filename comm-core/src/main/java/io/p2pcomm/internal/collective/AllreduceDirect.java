package io.p2pcomm.internal.collective;

import io.p2pcomm.internal.schedule.ScheduleBuilder;

/**
 * Every rank sends its whole buffer to every other, and all combine the p operands from left to right: a
 * {@link ReduceScatterDirect} in which every block is the whole buffer.
 *
 * <p>Cost: α + (p-1)mβ.
 */
final class AllreduceDirect {
    private AllreduceDirect() {}

    static void add(ScheduleBuilder steps, Team team, Operands operands) {
        ReduceScatterDirect.add(steps, team, Blocks.strided(operands.input(), 0, operands.count()), operands);
    }
}
