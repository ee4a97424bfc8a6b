package io.p2pcomm.internal.collective;

import io.p2pcomm.internal.schedule.ScheduleBuilder;

/**
 * In each round every rank passes the share that it got last to the next rank. Each has one stream in and one out, so
 * no link is contended. It is also the ring fence.
 *
 * <p>Cost: (p-1)(α + mβ).
 */
final class AllgatherRing {
    private AllgatherRing() {}

    static void add(ScheduleBuilder steps, Shares shares) {
        int me = shares.team().me();
        shares.keepOwn(steps);
        for (int age = 0; age < shares.team().size() - 1; age++) {
            shares.send(steps, me + 1, me - age, 1);
            shares.receive(steps, me - 1, me - 1 - age, 1);
            steps.endRound();
        }
    }
}
