package io.p2pcomm.internal.collective;

import io.p2pcomm.internal.schedule.ScheduleBuilder;

/**
 * Blobs go up a {@link BinomialTree} to rank 0; on the way down each subtree gets those from outside it. Empty blobs
 * travel too, so the way down starts only when all ranks have begun.
 *
 * <p>Cost: (⌊log p⌋ + ⌈log p⌉)α, and about ⌈log p⌉ times all the blobs from rank 0.
 */
final class FenceTree {
    private FenceTree() {}

    static void add(ScheduleBuilder steps, Shares shares) {
        int size = shares.team().size();
        BinomialTree tree = BinomialTree.of(shares.team(), 0);
        shares.keepOwn(steps);
        for (BinomialTree.Subtree child : tree.children()) {
            shares.receive(steps, child.head(), child.first(), child.size());
        }
        steps.endRound();
        if (shares.team().me() != 0) {
            BinomialTree.Subtree own = tree.own();
            shares.send(steps, tree.parent(), own.first(), own.size());
            shares.receive(steps, tree.parent(), own.end(), size - own.size());
            steps.endRound();
        }
        for (BinomialTree.Subtree child : tree.children().reversed()) {
            shares.send(steps, child.head(), child.end(), size - child.size());
            steps.endRound();
        }
    }
}
