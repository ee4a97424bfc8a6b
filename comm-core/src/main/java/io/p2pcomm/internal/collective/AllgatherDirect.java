package io.p2pcomm.internal.collective;

import io.p2pcomm.internal.schedule.ScheduleBuilder;

/**
 * Every rank sends its share to every other at once; over shared memory it is written once for all of them.
 *
 * <p>Cost: α + (p-1)mβ, in p-1 messages.
 */
final class AllgatherDirect {
    private AllgatherDirect() {}

    static void add(ScheduleBuilder steps, Shares shares) {
        int me = shares.team().me();
        for (int distance = 1; distance < shares.team().size(); distance++) {
            shares.send(steps, me + distance, me, 1);
            shares.receive(steps, me - distance, me - distance, 1);
        }
        shares.keepOwn(steps);
        steps.endRound();
    }
}
