package io.p2pcomm.internal.collective;

import io.p2pcomm.internal.schedule.Operation;
import io.p2pcomm.internal.schedule.Shape;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.function.IntPredicate;
import java.util.function.IntToLongFunction;
import java.util.stream.IntStream;

/**
 * One collective call as a whole group makes it, and what a plain sequential program would give each rank.
 *
 * @param count the size of a share; where shares may differ and {@code uneven} is set, the largest
 */
record Job(
        Operation operation,
        List<Integer> hosts,
        int elementBytes,
        int count,
        boolean uneven,
        int root,
        boolean ordered,
        IntPredicate inPlaceRanks,
        boolean initial) {

    /** The rank that the initial value of a prefix sum counts as coming from. */
    static final int INITIAL_RANK = -1;

    int size() {
        return hosts.size();
    }

    int hostCount() {
        return Set.copyOf(hosts).size();
    }

    /** The elements that one rank has for another; for an allgather, whichever the other is. */
    int share(int from, int to) {
        return switch (operation) {
            case ALLGATHERV, FENCE -> uneven ? (from * 5 + 1) % 7 % (count + 1) : count;
            case ALLTOALLV -> uneven ? (from * 5 + to * 3 + 1) % 7 % (count + 1) : count;
            default -> count;
        };
    }

    /** Where a rank's share starts in another's receive buffer. */
    int incomingOffset(int from, int to) {
        int offset = 0;
        for (int rank = 0; rank < from; rank++) {
            offset += share(rank, to);
        }
        return offset;
    }

    boolean inPlace(int rank) {
        return inPlaceRanks.test(rank)
                && sendCount(rank) >= 0
                && recvCount(rank) >= 0
                && Planner.family(operation) != Operation.ALLTOALL;
    }

    boolean hasInitial(int rank) {
        return rank == 0
                && (operation == Operation.EXCLUSIVE_PREFIX_SUM || (operation == Operation.PREFIX_SUM && initial));
    }

    /** The length of a rank's send buffer, or -1 if it has none. */
    int sendCount(int rank) {
        return switch (operation) {
            case BARRIER, BROADCAST -> -1;
            case SCATTER -> rank == root ? count * size() : -1;
            case REDUCE_SCATTER, ALLTOALL, ALLTOALLV ->
                IntStream.range(0, size()).map(to -> share(rank, to)).sum();
            default -> share(rank, rank);
        };
    }

    /** The length of a rank's receive buffer, or -1 if it has none. */
    int recvCount(int rank) {
        return switch (operation) {
            case BARRIER -> -1;
            case REDUCE -> rank == root ? count : -1;
            case GATHER -> rank == root ? count * size() : -1;
            case ALLGATHER, ALLGATHERV, FENCE, ALLTOALL, ALLTOALLV -> incomingOffset(size(), rank);
            default -> count;
        };
    }

    /** In place, how far the send buffer's start lies past the receive buffer's. */
    int sendPastRecv(int rank) {
        return switch (operation) {
            case ALLGATHER, ALLGATHERV, FENCE, GATHER -> incomingOffset(rank, rank);
            case SCATTER, REDUCE_SCATTER -> -rank * count;
            default -> 0;
        };
    }

    Shape shape(int rank) {
        boolean counted =
                operation == Operation.ALLGATHERV || operation == Operation.FENCE || operation == Operation.ALLTOALLV;
        return new Shape(
                operation,
                elementBytes,
                counted || operation == Operation.BARRIER ? 0 : count,
                root,
                ordered,
                inPlace(rank),
                hasInitial(rank),
                operation == Operation.ALLTOALLV ? counts(to -> share(rank, to)) : List.of(),
                counted ? counts(from -> share(from, rank)) : List.of());
    }

    private List<Long> counts(IntToLongFunction ofRank) {
        return IntStream.range(0, size()).mapToLong(ofRank).boxed().toList();
    }

    /** What a rank's receive buffer has to hold at the end. */
    List<Value> expected(int rank) {
        IntStream indexes = IntStream.range(0, recvCount(rank));
        return switch (operation) {
            case BARRIER -> List.of();
            case BROADCAST -> indexes.mapToObj(i -> Value.of(root, i)).toList();
            case SCATTER ->
                indexes.mapToObj(i -> Value.of(root, (long) rank * count + i)).toList();
            case GATHER -> rank == root ? collected(rank) : List.of();
            case ALLGATHER, ALLGATHERV, FENCE, ALLTOALL, ALLTOALLV -> collected(rank);
            case REDUCE, ALLREDUCE -> indexes.mapToObj(i -> fold(size(), i)).toList();
            case REDUCE_SCATTER ->
                indexes.mapToObj(i -> fold(size(), rank * count + i)).toList();
            case PREFIX_SUM -> indexes.mapToObj(i -> fold(rank + 1, i)).toList();
            case EXCLUSIVE_PREFIX_SUM -> indexes.mapToObj(i -> fold(rank, i)).toList();
        };
    }

    private List<Value> collected(int rank) {
        List<Value> values = new ArrayList<>();
        for (int from = 0; from < size(); from++) {
            int start = operation == Operation.ALLTOALL ? rank * count : 0;
            for (int to = 0; operation == Operation.ALLTOALLV && to < rank; to++) {
                start += share(from, to);
            }
            for (int i = 0; i < share(from, rank); i++) {
                values.add(Value.of(from, start + i));
            }
        }
        return values;
    }

    private Value fold(int ranks, int index) {
        Value result = hasInitial(0) ? Value.of(INITIAL_RANK, index) : Value.of(0, index);
        for (int rank = hasInitial(0) ? 0 : 1; rank < ranks; rank++) {
            result = result.then(Value.of(rank, index));
        }
        return result;
    }
}
