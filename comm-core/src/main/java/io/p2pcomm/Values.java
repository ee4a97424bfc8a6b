package io.p2pcomm;

import io.p2pcomm.internal.api.Blobs;
import io.p2pcomm.internal.api.Checks;
import io.p2pcomm.internal.api.Task;
import io.p2pcomm.internal.api.Tasks;
import io.p2pcomm.internal.api.Unsized;
import io.p2pcomm.internal.engine.Communicator;
import io.p2pcomm.internal.engine.call.Verb;
import io.p2pcomm.internal.schedule.Operation;
import io.p2pcomm.internal.schedule.Shape;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Optional;
import java.util.function.BinaryOperator;
import org.jspecify.annotations.Nullable;

/**
 * A communicator's operations on objects, which may differ in encoded size between ranks. Operators need only be
 * associative: values combine in rank order. Every rank receives every value of a reduction and combines them itself, so
 * use buffers for bulk data.
 *
 * @param <T> the type of the values
 */
public final class Values<T> {
    private final Communicator group;
    private final Codec<T> codec;

    Values(Communicator group, Codec<T> codec) {
        this.group = group;
        this.codec = codec;
    }

    /** Sends a value under a tag. Only {@link #recv} receives it. */
    public void send(T value, int peer, long tag) {
        sending(value, peer, tag).run();
    }

    /** Starts {@link #send}. */
    public Request<@Nullable Void> sendAsync(T value, int peer, long tag) {
        return sending(value, peer, tag).start();
    }

    /** Receives the next value that a peer sent under a tag. */
    public T recv(int peer, long tag) {
        return Tasks.recvValue(group, peer, tag).map(codec::decode).run();
    }

    /** Starts {@link #recv}. */
    public Request<T> recvAsync(int peer, long tag) {
        return Tasks.recvValue(group, peer, tag).map(codec::decode).start();
    }

    /** Returns the root's value. The other ranks' are ignored, and may be null. */
    public T broadcast(@Nullable T value, int root) {
        return broadcasting(value, root).run();
    }

    /** Starts {@link #broadcast}. */
    public Request<T> broadcastAsync(@Nullable T value, int root) {
        return broadcasting(value, root).start();
    }

    /** Returns every rank's value, in rank order. */
    public List<T> allgather(T value) {
        return gathering(value).run();
    }

    /** Starts {@link #allgather}. */
    public Request<List<T>> allgatherAsync(T value) {
        return gathering(value).start();
    }

    /** Returns every rank's value on the root, in rank order, and an empty list elsewhere. */
    public List<T> gather(T value, int root) {
        return gatheringAt(root, value).run();
    }

    /** Starts {@link #gather}. */
    public Request<List<T>> gatherAsync(T value, int root) {
        return gatheringAt(root, value).start();
    }

    /** Returns this rank's value from the root's list, which has one for each rank. Other ranks' lists are ignored. */
    public T scatter(@Nullable List<T> values, int root) {
        return scattering(values, root).run();
    }

    /** Starts {@link #scatter}. */
    public Request<T> scatterAsync(@Nullable List<T> values, int root) {
        return scattering(values, root).start();
    }

    /** Sends value {@code r} to rank {@code r}, and returns the value from each rank, in rank order. */
    public List<T> alltoall(List<T> values) {
        return shuffling(values).run();
    }

    /** Starts {@link #alltoall}. */
    public Request<List<T>> alltoallAsync(List<T> values) {
        return shuffling(values).start();
    }

    /** Returns the combination of all values on the root, and nothing elsewhere. */
    public Optional<T> reduce(T value, BinaryOperator<T> op, int root) {
        return reducing(value, op, root).run();
    }

    /** Starts {@link #reduce}. */
    public Request<Optional<T>> reduceAsync(T value, BinaryOperator<T> op, int root) {
        return reducing(value, op, root).start();
    }

    /** Returns the combination of all values. */
    public T allreduce(T value, BinaryOperator<T> op) {
        return allreducing(value, op).run();
    }

    /** Starts {@link #allreduce}. */
    public Request<T> allreduceAsync(T value, BinaryOperator<T> op) {
        return allreducing(value, op).start();
    }

    /** Returns the combination of rank 0's {@code initial} and the values of the ranks up to and including this one. */
    public T prefixSum(T value, BinaryOperator<T> op, T initial) {
        return scanning(value, op, initial, true).run();
    }

    /** Starts {@link #prefixSum}. */
    public Request<T> prefixSumAsync(T value, BinaryOperator<T> op, T initial) {
        return scanning(value, op, initial, true).start();
    }

    /** Returns the combination of rank 0's {@code initial} and the values of the ranks before this one. */
    public T exclusivePrefixSum(T value, BinaryOperator<T> op, T initial) {
        return scanning(value, op, initial, false).run();
    }

    /** Starts {@link #exclusivePrefixSum}. */
    public Request<T> exclusivePrefixSumAsync(T value, BinaryOperator<T> op, T initial) {
        return scanning(value, op, initial, false).start();
    }

    private Task<@Nullable Void> sending(T value, int peer, long tag) {
        return Tasks.send(group, Verb.SEND_VALUE, Blobs.wrap(codec.encode(value)), peer, tag);
    }

    private Task<T> broadcasting(@Nullable T value, int root) {
        if (rank() != root) {
            return Unsized.broadcast(group, new byte[0], root).map(codec::decode);
        }
        if (value == null) {
            throw new IllegalArgumentException("the root has to give a value");
        }
        return Unsized.broadcast(group, codec.encode(value), root).map(codec::decode);
    }

    private Task<List<T>> gathering(T value) {
        return exchange(Verb.ALLGATHER_VALUE, value, Shape.NO_ROOT).map(this::decodeAll);
    }

    private Task<List<T>> gatheringAt(int root, T value) {
        Checks.rank("root", root, group.members());
        return Unsized.gather(group, codec.encode(value), root).map(this::decodeAll);
    }

    private Task<T> scattering(@Nullable List<T> values, int root) {
        boolean isRoot = rank() == Checks.rank("root", root, group.members());
        return Unsized.scatter(group, isRoot ? encodeOneForEachRank(values) : List.of(), root)
                .map(codec::decode);
    }

    private Task<List<T>> shuffling(List<T> values) {
        return Unsized.alltoall(group, encodeOneForEachRank(values)).map(this::decodeAll);
    }

    private List<byte[]> encodeOneForEachRank(@Nullable List<T> values) {
        int ranks = group.members().size();
        if (values == null || values.size() != ranks) {
            throw new IllegalArgumentException("there are " + (values == null ? "no" : values.size()) + " values for "
                    + ranks + " ranks; give one for each");
        }
        List<byte[]> blobs = new ArrayList<>(ranks);
        for (T value : values) {
            blobs.add(codec.encode(value));
        }
        return blobs;
    }

    private List<T> decodeAll(List<byte[]> blobs) {
        List<T> values = new ArrayList<>(blobs.size());
        for (byte[] blob : blobs) {
            values.add(codec.decode(blob));
        }
        return Collections.unmodifiableList(values);
    }

    private Task<Optional<T>> reducing(T value, BinaryOperator<T> op, int root) {
        return exchange(Verb.REDUCE_VALUE, value, Checks.rank("root", root, group.members()))
                .map(blobs -> rank() == root ? Optional.of(fold(blobs, op)) : Optional.<T>empty());
    }

    private Task<T> allreducing(T value, BinaryOperator<T> op) {
        return exchange(Verb.ALLREDUCE_VALUE, value, Shape.NO_ROOT).map(blobs -> fold(blobs, op));
    }

    /** Rank 0 folds the initial value into its own, so that no other rank needs it. */
    private Task<T> scanning(T value, BinaryOperator<T> op, T initial, boolean inclusive) {
        int ranks = inclusive ? rank() + 1 : rank();
        Verb verb = inclusive ? Verb.PREFIX_SUM_VALUE : Verb.EXCLUSIVE_PREFIX_SUM_VALUE;
        // A copy, as an operator may change its left operand, and an exclusive sum returns the original.
        T given = rank() == 0 ? op.apply(codec.decode(codec.encode(initial)), value) : value;
        return exchange(verb, given, Shape.NO_ROOT)
                .map(blobs -> ranks == 0 ? initial : fold(blobs.subList(0, ranks), op));
    }

    private Task<List<byte[]>> exchange(Verb verb, T value, int root) {
        return Unsized.blobs(group, verb, Operation.ALLGATHERV, codec.encode(value), root);
    }

    private T fold(List<byte[]> blobs, BinaryOperator<T> op) {
        T result = codec.decode(blobs.getFirst());
        for (byte[] blob : blobs.subList(1, blobs.size())) {
            result = op.apply(result, codec.decode(blob));
        }
        return result;
    }

    private int rank() {
        return group.members().rank();
    }
}
