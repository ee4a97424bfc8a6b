package io.p2pcomm.internal.cli.gather;

import static java.util.Objects.requireNonNull;

import io.p2pcomm.internal.cli.npy.Dtype;
import io.p2pcomm.internal.cli.npy.NpyHeader;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.function.ToLongFunction;

/**
 * An array of the output, and the shares that it is made of, in rank order. They are concatenated along the first axis.
 * Of an array with no axes, the first share is kept.
 */
record JoinedArray(StoredArray array, List<ArrayShare> shares) {
    /** Refuses shares that do not fit together. */
    static JoinedArray of(List<ArrayShare> shares) {
        ArrayShare first = shares.getFirst();
        StoredArray model = first.array();
        for (ArrayShare share : shares) {
            StoredArray array = share.array();
            if ((array.npy() == null || model.npy() == null) && !array.type().equals(model.type())) {
                throw otherType(share, first);
            }
        }
        Optional<Dtype> type = Optional.ofNullable(model.npy()).map(npy -> joinedType(npy.type(), shares));
        List<Long> shape = joinedShape(shares);
        if (type.isPresent()) {
            return new JoinedArray(
                    StoredArray.of(model.name(), new NpyHeader(type.get(), inFortranOrder(shares), shape)), shares);
        }
        long bytes = shape.isEmpty() ? model.bytes() : sum(shares, StoredArray::bytes, "bytes");
        return new JoinedArray(new StoredArray(model.name(), model.type(), shape, bytes, null), shares);
    }

    boolean isKeptOnce() {
        return array.shape().isEmpty();
    }

    /** Returns whether only the data can tell that the shards do not all hold the same array. */
    boolean mayBeReplica(int ranks) {
        return ranks > 1
                && shares.size() == ranks
                && !isKeptOnce()
                && array.bytes() > 0
                && shares.stream()
                                .map(share -> share.array().shape())
                                .distinct()
                                .count()
                        == 1;
    }

    Optional<ArrayShare> shareOf(int rank) {
        return shares.stream().filter(share -> share.shard().rank() == rank).findFirst();
    }

    Layout layout(int ranks) {
        NpyHeader npy = array.npy();
        long cycles =
                npy != null && npy.fortranOrder() ? npy.items() / npy.shape().getFirst() : 1;
        long[] runs = new long[ranks];
        for (ArrayShare share : isKeptOnce() ? shares.subList(0, 1) : shares) {
            runs[share.shard().rank()] = share.array().items() / cycles;
        }
        return new Layout(array.itemBytes(), runs, cycles);
    }

    private static Dtype joinedType(Dtype first, List<ArrayShare> shares) {
        Dtype type = first;
        for (ArrayShare share : shares) {
            type = type.join(requireNonNull(share.array().npy()).type())
                    .orElseThrow(() -> otherType(share, shares.getFirst()));
        }
        return type;
    }

    private static IllegalArgumentException otherType(ArrayShare share, ArrayShare first) {
        return new IllegalArgumentException(share + " has type " + share.array().type() + ", but " + first + " has "
                + first.array().type());
    }

    private static List<Long> joinedShape(List<ArrayShare> shares) {
        ArrayShare first = shares.getFirst();
        List<Long> shape = new ArrayList<>(first.array().shape());
        for (ArrayShare share : shares) {
            List<Long> other = share.array().shape();
            if (other.size() != shape.size()
                    || !(shape.isEmpty() || other.subList(1, other.size()).equals(shape.subList(1, shape.size())))) {
                throw new IllegalArgumentException(
                        share + " has shape " + share.array().shapeText() + ", but " + first + " has "
                                + first.array().shapeText() + "; only the first axis may differ");
            }
        }
        if (!shape.isEmpty()) {
            shape.set(0, sum(shares, array -> array.shape().getFirst(), "rows"));
        }
        return shape;
    }

    private static long sum(List<ArrayShare> shares, ToLongFunction<StoredArray> count, String unit) {
        long sum = 0;
        for (ArrayShare share : shares) {
            sum += count.applyAsLong(share.array());
            if (sum < 0) {
                throw new IllegalArgumentException("with " + share + " there are too many " + unit + " for any array");
            }
        }
        return sum;
    }

    /** As in NumPy, the result is in Fortran order if the shards agree on that, empty ones included. */
    private static boolean inFortranOrder(List<ArrayShare> shares) {
        List<NpyHeader> ordered = shares.stream()
                .map(share -> requireNonNull(share.array().npy()))
                .filter(npy ->
                        npy.shape().stream().filter(length -> length != 1).count() > 1)
                .toList();
        return ordered.stream().anyMatch(NpyHeader::orderMatters)
                && ordered.stream().allMatch(NpyHeader::fortranOrder);
    }
}
