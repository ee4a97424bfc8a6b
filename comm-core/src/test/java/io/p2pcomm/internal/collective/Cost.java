package io.p2pcomm.internal.collective;

import io.p2pcomm.Algorithm;
import io.p2pcomm.internal.schedule.Operation;
import java.util.Collections;
import java.util.stream.IntStream;

/** The cost table of docs/algorithms.md for one pass: rounds, and the elements that all ranks together send. */
record Cost(int rounds, long elements) {
    /** The rounds of a hierarchical allreduce are documented for hosts of equal size only. */
    static final int UNDOCUMENTED = -1;

    static Cost of(Algorithm algorithm, Job job) {
        int p = job.size();
        if (p == 1) {
            return new Cost(0, 0);
        }
        long m = job.count();
        int up = ceilLog(p);
        long tree = (p - 1) * m;
        long mesh = 0;
        for (int from = 0; from < p; from++) {
            for (int to = 0; to < p; to++) {
                mesh += from == to ? 0 : job.share(from, to);
            }
        }
        return switch (algorithm) {
            case BARRIER_ALL_TO_ONE -> new Cost(2, 0);
            case BARRIER_DISSEMINATION -> new Cost(up, 0);
            case BROADCAST_DIRECT, GATHER_DIRECT, SCATTER_DIRECT -> new Cost(1, tree);
            case BROADCAST_BINOMIAL_TREE, REDUCE_BINOMIAL_TREE -> new Cost(up, tree);
            case BROADCAST_SCATTER_ALLGATHER -> new Cost(p, tree);
            case ALLGATHER_DIRECT, ALLREDUCE_DIRECT, REDUCE_SCATTER_DIRECT, ALLTOALL_DIRECT -> new Cost(1, mesh);
            case ALLGATHER_RING, FENCE_RING, REDUCE_SCATTER_PAIRWISE -> new Cost(p - 1, mesh);
            case ALLGATHER_RECURSIVE_DOUBLING -> new Cost(elimination(p, m).rounds, mesh);
            case ALLGATHER_BRUCK -> new Cost(up, mesh);
            case ALLGATHER_HIERARCHICAL -> new Cost(job.hostCount() == 1 || job.hostCount() == p ? 1 : 2, mesh);
            case ALLREDUCE_REDUCE_BROADCAST -> new Cost(2 * up, 2 * tree);
            case ALLREDUCE_GATHER_AT_ROOT, ALLREDUCE_REDUCE_SCATTER_ALLGATHER -> new Cost(p, 2 * tree);
            case ALLREDUCE_HYPERCUBE -> new Cost(up, m * p * up);
            case ALLREDUCE_ELIMINATION -> elimination(p, m);
            case ALLREDUCE_RING -> new Cost(2 * (p - 1), 2 * tree);
            case ALLREDUCE_HIERARCHICAL -> hierarchical(job);
            case ALLTOALL_ONE_FACTOR -> new Cost(p % 2 == 0 ? p - 1 : p, mesh);
            case PREFIX_SUM_DOUBLING ->
                job.operation() == Operation.PREFIX_SUM
                        ? doubling(p, m)
                        : new Cost(1 + doubling(p - 1, m).rounds, tree + doubling(p - 1, m).elements);
            case PREFIX_SUM_HYPERCUBE ->
                new Cost(
                        up,
                        m * (2L * IntStream.range(0, p).map(Integer::bitCount).sum() - p + (1L << up) / 2));
            case FENCE_TREE -> new Cost(floorLog(p) + up, mesh);
            case FENCE_MIXED -> of(mesh == 0 ? Algorithm.FENCE_TREE : Algorithm.FENCE_RING, job);
        };
    }

    /** The elements that a hierarchical allreduce sends between hosts. */
    static long allreduceBetweenHosts(Job job) {
        int h = job.hostCount();
        return isShort(job) ? elimination(h, job.count()).elements : 2L * (h - 1) * job.count();
    }

    private static Cost hierarchical(Job job) {
        int h = job.hostCount();
        int q = job.size() / h;
        boolean equalHosts = job.hosts().stream().allMatch(host -> Collections.frequency(job.hosts(), host) == q);
        int across = job.ordered() ? 2 : h;
        int rounds = isShort(job) ? ceilLog(q) + elimination(h, 0).rounds : q - 1 + (h > 1 ? across : 0);
        return new Cost(
                equalHosts ? rounds + (q > 1 ? 1 : 0) : UNDOCUMENTED,
                2L * (job.size() - h) * job.count() + allreduceBetweenHosts(job));
    }

    private static boolean isShort(Job job) {
        return SelectionTable.isShortForAllreduce((long) job.count() * job.elementBytes());
    }

    private static Cost elimination(int p, long m) {
        int down = floorLog(p);
        long corners = 1L << down;
        return new Cost(p == corners ? down : down + 2, m * (corners * down + 2 * (p - corners)));
    }

    private static Cost doubling(int p, long m) {
        int up = ceilLog(p);
        return new Cost(up, m * ((long) p * up - (1L << up) + 1));
    }

    private static int floorLog(int n) {
        return 31 - Integer.numberOfLeadingZeros(n);
    }

    private static int ceilLog(int n) {
        return 32 - Integer.numberOfLeadingZeros(n - 1);
    }
}
