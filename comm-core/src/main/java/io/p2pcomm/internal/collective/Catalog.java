package io.p2pcomm.internal.collective;

import io.p2pcomm.Algorithm;
import io.p2pcomm.internal.schedule.Operation;
import io.p2pcomm.internal.schedule.Schedule;
import io.p2pcomm.internal.schedule.ScheduleBuilder;
import io.p2pcomm.internal.schedule.Shape;
import java.util.Arrays;
import java.util.Comparator;
import java.util.function.BiConsumer;
import java.util.function.Consumer;

/** Ties each {@link Algorithm} to its operation and to the code that schedules it. */
final class Catalog {
    private interface ReductionFactory {
        void add(ScheduleBuilder steps, Team team, Operands operands);
    }

    private interface PartedReduction {
        void add(ScheduleBuilder steps, Team team, Parts parts);
    }

    private final Algorithm algorithm;
    private final Call call;
    private final Shape shape;
    private final Team team;
    private final Hosts hosts;
    private final int elementBytes;
    private final int overlap;
    private final long segment;
    /** How much of its part a rank reduces in one pass. It needs scratch space, and so a limit, only if order matters. */
    private final long partSegment;

    private Catalog(Algorithm algorithm, Call call, Hosts hosts, long segmentBytes) {
        this.algorithm = algorithm;
        this.call = call;
        this.hosts = hosts;
        shape = call.shape();
        team = call.team();
        elementBytes = Math.max(shape.elementBytes(), 1); // A barrier has no elements.
        overlap = hosts.count() == 1 ? Plans.HOST_OVERLAP : Plans.NETWORK_OVERLAP;
        segment = Math.max(1, segmentBytes / elementBytes);
        partSegment = shape.ordered() ? segment : Long.MAX_VALUE;
    }

    static Plan plan(Algorithm algorithm, Call call, Hosts hosts, long segmentBytes) {
        return new Catalog(algorithm, call, hosts, segmentBytes).plan();
    }

    /** The operation whose name an algorithm's starts with; the longest, as REDUCE_SCATTER also starts with REDUCE. */
    static Operation operation(Algorithm algorithm) {
        return Arrays.stream(Operation.values())
                .filter(operation -> algorithm.name().startsWith(operation.name() + "_"))
                .max(Comparator.comparingInt(operation -> operation.name().length()))
                .orElseThrow();
    }

    private Plan plan() {
        int root = Math.max(shape.root(), 0);
        long count = shape.count();
        // The direct reductions park a segment from every peer, and leave room for a second pass.
        long parkedSegment = Math.clamp(Schedule.MAX_SCRATCH_BYTES / 2 / team.size() / elementBytes, 1, segment);
        return switch (algorithm) {
            case BARRIER_ALL_TO_ONE -> whole(s -> BarrierAllToOne.add(s, team, root));
            case BARRIER_DISSEMINATION -> whole(s -> BarrierDissemination.add(s, team));
            case BROADCAST_DIRECT -> whole(s -> BroadcastDirect.add(s, team, Call.RECV, count, root));
            case BROADCAST_BINOMIAL_TREE -> whole(s -> BroadcastBinomialTree.add(s, team, Call.RECV, count, root));
            case BROADCAST_SCATTER_ALLGATHER ->
                whole(s -> BroadcastScatterAllgather.add(s, team, Call.RECV, count, root));
            case ALLGATHER_DIRECT -> allgather(AllgatherDirect::add);
            case ALLGATHER_RING, FENCE_RING -> allgather(AllgatherRing::add);
            case ALLGATHER_RECURSIVE_DOUBLING -> allgather(AllgatherRecursiveDoubling::add);
            case ALLGATHER_BRUCK -> allgather(AllgatherBruck::add);
            case ALLGATHER_HIERARCHICAL -> allgather((s, shares) -> AllgatherHierarchical.add(s, shares, hosts));
            case FENCE_TREE -> allgather(FenceTree::add);
            case FENCE_MIXED ->
                allgather(call.incoming().count(0, team.size()) == 0 ? FenceTree::add : AllgatherRing::add);
            case GATHER_DIRECT -> whole(s -> GatherDirect.add(s, call.gathered(), root));
            case SCATTER_DIRECT -> whole(s -> ScatterDirect.add(s, call.scattered(), root));
            case ALLTOALL_DIRECT -> whole(s -> AlltoallDirect.add(s, team, call.outgoing(), call.incoming()));
            case ALLTOALL_ONE_FACTOR -> whole(s -> AlltoallOneFactor.add(s, team, call.outgoing(), call.incoming()));
            case REDUCE_BINOMIAL_TREE ->
                reduction(
                        segment,
                        (s, _, operands) -> ReduceBinomialTree.add(s, team, operands, root, team.me() == root));
            case ALLREDUCE_DIRECT -> reduction(parkedSegment, AllreduceDirect::add);
            case ALLREDUCE_REDUCE_BROADCAST -> reduction(segment, AllreduceReduceBroadcast::add);
            case ALLREDUCE_GATHER_AT_ROOT -> reduction(segment, AllreduceGatherAtRoot::add);
            case ALLREDUCE_HYPERCUBE -> reduction(segment, AllreduceHypercube::add);
            case ALLREDUCE_ELIMINATION -> reduction(segment, AllreduceElimination::add);
            case ALLREDUCE_REDUCE_SCATTER_ALLGATHER -> parted(team.size(), AllreduceReduceScatterAllgather::add);
            case ALLREDUCE_RING -> parted(team.size(), AllreduceRing::add);
            case ALLREDUCE_HIERARCHICAL ->
                SelectionTable.isShortForAllreduce(shape.wholeCount() * elementBytes)
                        ? reduction(segment, (s, _, part) -> AllreduceHierarchical.addThroughLeaders(s, hosts, part))
                        : parted(hosts.smallest(), (s, _, lanes) -> AllreduceHierarchical.addInLanes(s, hosts, lanes));
            case REDUCE_SCATTER_DIRECT ->
                segmented(
                        parkedSegment,
                        (s, at, n) ->
                                ReduceScatterDirect.add(s, team, call.blockSegments(at, n), call.ownSegment(at, n)));
            case REDUCE_SCATTER_PAIRWISE ->
                segmented(
                        partSegment,
                        (s, at, n) ->
                                ReduceScatterPairwise.add(s, team, call.blockSegments(at, n), call.ownSegment(at, n)));
            case PREFIX_SUM_DOUBLING ->
                segmented(segment, (s, at, n) -> PrefixSumDoubling.add(s, team, call.scan(at, n)));
            case PREFIX_SUM_HYPERCUBE ->
                segmented(segment, (s, at, n) -> PrefixSumHypercube.add(s, team, call.scan(at, n)));
        };
    }

    private Plan whole(Consumer<ScheduleBuilder> steps) {
        return Plans.whole(algorithm, steps);
    }

    private Plan allgather(BiConsumer<ScheduleBuilder, Shares> allgather) {
        return whole(steps -> allgather.accept(steps, call.gathered()));
    }

    private Plan segmented(long perPass, Plans.SegmentSteps segment) {
        Plan plan = Plans.segmented(algorithm, shape.count(), perPass, overlap, segment);
        return shape.sendCounts().isEmpty() ? plan : new Plans.Uneven(plan);
    }

    private Plan reduction(long perPass, ReductionFactory reduction) {
        return segmented(perPass, (steps, offset, count) -> reduction.add(steps, team, call.operands(offset, count)));
    }

    private Plan parted(int owners, PartedReduction reduction) {
        Parts parts = Parts.split(call.operands(0, shape.count()), owners);
        return Plans.segmented(
                algorithm,
                Math.ceilDiv(shape.count(), owners),
                partSegment,
                overlap,
                (steps, offset, count) -> reduction.add(steps, team, parts.segment(offset, count)));
    }
}
