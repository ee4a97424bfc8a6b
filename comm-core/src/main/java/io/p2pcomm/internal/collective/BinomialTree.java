package io.p2pcomm.internal.collective;

import java.util.ArrayList;
import java.util.List;

/**
 * One member's view of a binomial tree whose subtrees are runs of consecutive members, wherever its root is. Aligned
 * runs of 1, 2, 4, ... members merge in pairs; a run is headed by the root if it has it, or else by its first member.
 *
 * <pre>
 * 0  1  2  3  4  5     with root 3
 * 0←─┘  └─→3  4←─┘
 * └───────→3  │
 *          3←─┘
 * </pre>
 *
 * @param children nearest first
 * @param own the subtree that this member heads
 * @param parent meaningless at the root
 */
record BinomialTree(List<Subtree> children, Subtree own, int parent) {
    /** The members from {@code first} up to but not including {@code end}. */
    record Subtree(int head, int first, int end) {
        int size() {
            return end - first;
        }
    }

    static BinomialTree of(Team team, int root) {
        int me = team.me();
        List<Subtree> children = new ArrayList<>();
        for (int width = 1; width < team.size(); width *= 2) {
            int head = run(team, root, me, 2 * width).head();
            if (head != me) {
                return new BinomialTree(children, run(team, root, me, width), head);
            }
            Subtree sibling = run(team, root, me ^ width, width);
            if (sibling.first() < team.size()) {
                children.add(sibling);
            }
        }
        return new BinomialTree(children, new Subtree(me, 0, team.size()), me);
    }

    private static Subtree run(Team team, int root, int member, int width) {
        int first = member & -width;
        return new Subtree((root & -width) == first ? root : first, first, Math.min(first + width, team.size()));
    }
}
