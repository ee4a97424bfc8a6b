package io.p2pcomm.internal.collective;

import io.p2pcomm.internal.schedule.ScheduleBuilder;

/**
 * Bruck's algorithm: a rank that has the shares of d ranks from its own on passes them to the rank d places before it,
 * so d doubles, for any number of ranks. Shares land in their final places, and a run that wraps round the end of the
 * buffer travels as two messages, so there is no rotation afterwards.
 *
 * <pre>
 * rank 3 of 5 has   . . . 3 .   →   . . . 3 4   →   0 1 . 3 4   →   0 1 2 3 4
 * </pre>
 *
 * <p>Cost: ⌈log p⌉α + (p-1)mβ.
 */
final class AllgatherBruck {
    private AllgatherBruck() {}

    static void add(ScheduleBuilder steps, Shares shares) {
        int me = shares.team().me();
        int size = shares.team().size();
        shares.keepOwn(steps);
        for (int have = 1; have < size; have *= 2) {
            int length = Math.min(have, size - have);
            shares.send(steps, me - have, me, length);
            shares.receive(steps, me + have, me + have, length);
            steps.endRound();
        }
    }
}
