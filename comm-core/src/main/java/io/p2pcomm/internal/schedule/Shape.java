package io.p2pcomm.internal.schedule;

import java.util.List;

/**
 * All that a schedule depends on in one rank's call.
 *
 * @param count elements in one rank's share (allgather, gather, scatter, reduceScatter, alltoall) or in the whole buffer
 *     (broadcast, reduce, allreduce, prefix sums); the longest share of an uneven reduceScatter; zero otherwise
 * @param root the root, or {@link #NO_ROOT}; a barrier may have one
 * @param ordered whether operands have to combine in rank order
 * @param inPlace whether this rank's send buffer is its receive buffer (reduce, allreduce, prefix sums) or its own share
 *     of it (allgather, allgatherv, gather), or the receive buffer is its share of the send buffer (scatter,
 *     reduceScatter). Other ranks may differ, so it must not change the messages.
 * @param hasInitial whether this is rank 0 of a prefix sum with an initial value; an exclusive one always has it
 * @param sendCounts elements for each rank, packed in rank order (alltoallv, and an uneven scatter or reduceScatter); otherwise empty
 * @param recvCounts elements from each rank, packed in rank order (allgatherv, fence, alltoallv, and an uneven gather); otherwise empty
 * @param wholeCount the count of the call that this is a piece of, which decides how each element is reduced
 */
public record Shape(
        Operation operation,
        int elementBytes,
        long count,
        int root,
        boolean ordered,
        boolean inPlace,
        boolean hasInitial,
        List<Long> sendCounts,
        List<Long> recvCounts,
        long wholeCount) {
    public static final int NO_ROOT = -1;

    /** The shape of a whole call. */
    public Shape(
            Operation operation,
            int elementBytes,
            long count,
            int root,
            boolean ordered,
            boolean inPlace,
            boolean hasInitial,
            List<Long> sendCounts,
            List<Long> recvCounts) {
        this(operation, elementBytes, count, root, ordered, inPlace, hasInitial, sendCounts, recvCounts, count);
    }
}
