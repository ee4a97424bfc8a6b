package io.p2pcomm.internal.collective;

import io.p2pcomm.internal.schedule.Topology;
import java.util.function.IntUnaryOperator;

/**
 * The ranks that run an algorithm together, which knows them as members 0 to {@code size - 1}, in rank order.
 *
 * @param me this rank's member number
 */
record Team(int me, int size, IntUnaryOperator ranks) {
    static Team everyone(Topology topology) {
        return new Team(topology.rank(), topology.size(), member -> member);
    }

    /** The rank of a member, counting round the team as a ring. */
    int rank(int member) {
        return ranks.applyAsInt(wrap(member));
    }

    int wrap(int member) {
        return Math.floorMod(member, size);
    }
}
