package io.p2pcomm.internal.collective;

import io.p2pcomm.internal.schedule.Topology;
import java.util.function.IntUnaryOperator;

/**
 * The ranks that run an algorithm together, which knows them as members 0 to {@code size - 1}, in rank order.
 *
 * @param me this rank's member number
 * @param weightBefore for a member or the team's size, the {@link #weight} of all members below it
 */
record Team(int me, int size, IntUnaryOperator ranks, IntUnaryOperator weightBefore) {
    /** A team in which each member brings only its own operand. */
    Team(int me, int size, IntUnaryOperator ranks) {
        this(me, size, ranks, IntUnaryOperator.identity());
    }

    static Team everyone(Topology topology) {
        return new Team(topology.rank(), topology.size(), member -> member);
    }

    /** The rank of a member, counting round the team as a ring. */
    int rank(int member) {
        return ranks.applyAsInt(wrap(member));
    }

    /** How many ranks' values have gone into the operands of the members from {@code first} up to {@code end}. */
    int weight(int first, int end) {
        return weightBefore.applyAsInt(end) - weightBefore.applyAsInt(first);
    }

    int weight(int member) {
        return weight(member, member + 1);
    }

    int wrap(int member) {
        return Math.floorMod(member, size);
    }
}
