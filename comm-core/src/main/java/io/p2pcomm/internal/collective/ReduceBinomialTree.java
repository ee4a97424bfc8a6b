package io.p2pcomm.internal.collective;

import io.p2pcomm.internal.schedule.Place;
import io.p2pcomm.internal.schedule.ScheduleBuilder;

/**
 * Partial results go up a {@link BinomialTree}. Its subtrees are consecutive ranks, so operands stay in rank order for
 * any root, with no extra hop.
 *
 * <p>Cost: ⌈log p⌉(α + mβ).
 */
final class ReduceBinomialTree {
    private ReduceBinomialTree() {}

    /** With {@code hasOutput}, this member may use its output for partial results; the root always has one. */
    static void add(ScheduleBuilder steps, Team team, Operands operands, int root, boolean hasOutput) {
        BinomialTree tree = BinomialTree.of(team, root);
        long count = operands.count();
        Place partial = operands.input();
        Place into = hasOutput || tree.children().isEmpty() ? operands.output() : steps.scratch(count);
        int weight = team.weight(team.me());
        for (BinomialTree.Subtree child : tree.children()) {
            int childsWeight = team.weight(child.first(), child.end());
            steps.receiveReduce(
                    team.rank(child.head()), partial, into, count, child.head() < team.me(), weight, childsWeight);
            steps.endRound();
            partial = into;
            weight += childsWeight;
        }
        if (team.me() == root) {
            steps.copy(partial, operands.output(), count);
        } else {
            steps.send(team.rank(tree.parent()), partial, count);
        }
        steps.endRound();
    }
}
