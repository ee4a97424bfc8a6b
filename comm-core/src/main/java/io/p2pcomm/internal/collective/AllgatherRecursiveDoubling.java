package io.p2pcomm.internal.collective;

import io.p2pcomm.internal.schedule.ScheduleBuilder;

/**
 * In round k each rank swaps all that it has with the rank whose number differs in bit k. Ranks beyond a power of two
 * hand their share to a neighbour first, and get the others from it at the end: see {@link Pairing}.
 *
 * <p>Cost: (log p)α + (p-1)mβ for a power of two; otherwise (⌊log p⌋ + 2)α and about twice the bytes.
 */
final class AllgatherRecursiveDoubling {
    private AllgatherRecursiveDoubling() {}

    static void add(ScheduleBuilder steps, Shares shares) {
        int me = shares.team().me();
        int others = shares.team().size() - 1;
        Pairing pairing = Pairing.of(shares.team());
        shares.keepOwn(steps);
        if (pairing.sitsOut(me)) {
            shares.send(steps, me - 1, me, 1);
            shares.receive(steps, me - 1, me + 1, others);
            steps.endRound();
            return;
        }
        if (pairing.isPaired(me)) {
            shares.receive(steps, me + 1, me + 1, 1);
            steps.endRound();
        }
        int corner = pairing.corner(me);
        for (int width = 1; width < pairing.corners(); width *= 2) {
            int partner = pairing.member(corner ^ width);
            int mine = corner & -width;
            int theirs = mine ^ width;
            shares.send(steps, partner, pairing.member(mine), members(pairing, mine, width));
            shares.receive(steps, partner, pairing.member(theirs), members(pairing, theirs, width));
            steps.endRound();
        }
        if (pairing.isPaired(me)) {
            shares.send(steps, me + 1, me + 2, others);
            steps.endRound();
        }
    }

    private static int members(Pairing pairing, int firstCorner, int corners) {
        return pairing.member(firstCorner + corners) - pairing.member(firstCorner);
    }
}
