package io.p2pcomm.internal.collective;

import io.p2pcomm.Algorithm;
import io.p2pcomm.internal.schedule.Operation;
import io.p2pcomm.internal.schedule.Shape;
import io.p2pcomm.internal.schedule.Topology;
import java.util.Collection;
import java.util.EnumMap;
import java.util.Map;
import java.util.Set;

/** Chooses an algorithm for each collective call of one rank of a group, and plans that rank's part. Immutable. */
public final class Planner {
    private final Topology topology;
    private final Hosts hosts;
    private final Map<Operation, Algorithm> forced;
    private final long segmentBytes;

    public Planner(Topology topology, Set<Algorithm> forced) {
        this(topology, forced, Plans.SEGMENT_BYTES);
    }

    Planner(Topology topology, Set<Algorithm> forced, long segmentBytes) {
        this.topology = topology;
        this.segmentBytes = segmentBytes;
        this.forced = byOperation(forced);
        hosts = new Hosts(topology);
    }

    /** The operation that an algorithm is for; of those that have the same algorithms, the one that it is named after. */
    public static Operation operation(Algorithm algorithm) {
        return Catalog.operation(algorithm);
    }

    /** The operation whose algorithms this one uses. */
    public static Operation family(Operation operation) {
        return switch (operation) {
            case ALLGATHERV -> Operation.ALLGATHER;
            case ALLTOALLV -> Operation.ALLTOALL;
            case EXCLUSIVE_PREFIX_SUM -> Operation.PREFIX_SUM;
            default -> operation;
        };
    }

    private static Map<Operation, Algorithm> byOperation(Collection<Algorithm> algorithms) {
        Map<Operation, Algorithm> byOperation = new EnumMap<>(Operation.class);
        for (Algorithm algorithm : algorithms) {
            Operation operation = operation(algorithm);
            Algorithm other = byOperation.put(operation, algorithm);
            if (other != null && other != algorithm) {
                throw new IllegalArgumentException("only one algorithm can be forced for " + operation.methodName()
                        + ", but both " + other + " and " + algorithm + " are");
            }
        }
        return byOperation;
    }

    /** The ordinal of the algorithm that is forced for an operation, or -1 if none is. */
    @SuppressWarnings("EnumOrdinal") // The order of the algorithms is part of the wire format.
    public int forcedOrdinal(Operation operation) {
        Algorithm algorithm = forced.get(family(operation));
        return algorithm == null ? -1 : algorithm.ordinal();
    }

    public Plan plan(Shape shape) {
        return Catalog.plan(choose(shape), new Call(shape, Team.everyone(topology)), hosts, segmentBytes);
    }

    /**
     * Returns where the parts of an allreduce's buffer begin, and where the last ends. An element's part decides the order in
     * which it is reduced. So the same segment of every part, packed and planned as a piece, gives the bits of the whole.
     */
    public long[] partStarts(Shape allreduce) {
        Algorithm algorithm = choose(allreduce);
        long count = allreduce.count();
        if (algorithm == Algorithm.ALLREDUCE_HIERARCHICAL
                && !SelectionTable.isShortForAllreduce(count * allreduce.elementBytes())) {
            return starts(count, hosts.smallest(), hosts.count());
        }
        boolean parted =
                algorithm == Algorithm.ALLREDUCE_REDUCE_SCATTER_ALLGATHER || algorithm == Algorithm.ALLREDUCE_RING;
        return starts(count, parted ? topology.size() : 1, 1);
    }

    private static long[] starts(long count, int lanes, int partsOfLane) {
        Blocks whole = Blocks.split(Call.RECV, count, lanes);
        long[] starts = new long[lanes * partsOfLane + 1];
        for (int part = 0; part < starts.length; part++) {
            int lane = part / partsOfLane;
            starts[part] = Blocks.split(whole.at(lane), whole.count(lane), partsOfLane)
                    .at(part % partsOfLane)
                    .offset();
        }
        return starts;
    }

    /** Whether all ranks share memory. */
    public boolean isOnOneHost() {
        return hosts.count() == 1;
    }

    public Algorithm choose(Shape shape) {
        Operation family = family(shape.operation());
        if (family == Operation.BARRIER && shape.root() != Shape.NO_ROOT) {
            return Algorithm.BARRIER_ALL_TO_ONE;
        }
        Situation situation = Situation.of(topology, hosts, shape);
        Algorithm wanted = forced.get(family);
        if (wanted == null) {
            wanted = SelectionTable.choose(family, situation);
        }
        if (wanted == Algorithm.ALLREDUCE_HYPERCUBE && Integer.bitCount(topology.size()) != 1) {
            return Algorithm.ALLREDUCE_ELIMINATION;
        }
        if (wanted == Algorithm.ALLREDUCE_HIERARCHICAL && shape.ordered() && hosts.interleaved()) {
            return SelectionTable.isShortForAllreduce(situation.bytes())
                    ? Algorithm.ALLREDUCE_ELIMINATION
                    : Algorithm.ALLREDUCE_REDUCE_SCATTER_ALLGATHER;
        }
        return wanted;
    }
}
