package io.p2pcomm.internal.collective;

import io.p2pcomm.internal.schedule.Place;
import io.p2pcomm.internal.schedule.ScheduleBuilder;

/**
 * The buffer goes down a {@link BinomialTree}, to the farthest subtree first, so the ranks that have it double each round.
 *
 * <p>Cost: ⌈log p⌉(α + mβ).
 */
final class BroadcastBinomialTree {
    private BroadcastBinomialTree() {}

    static void add(ScheduleBuilder steps, Team team, Place buffer, long count, int root) {
        BinomialTree tree = BinomialTree.of(team, root);
        if (team.me() != root) {
            steps.receive(team.rank(tree.parent()), buffer, count);
            steps.endRound();
        }
        for (BinomialTree.Subtree child : tree.children().reversed()) {
            steps.send(team.rank(child.head()), buffer, count);
            steps.endRound();
        }
    }
}
