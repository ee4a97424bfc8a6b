package io.p2pcomm.internal.cli.gather;

import static java.util.Objects.requireNonNull;

import io.p2pcomm.internal.cli.npy.Dtype;
import io.p2pcomm.internal.cli.npy.NpyHeader;
import io.p2pcomm.internal.cli.safetensors.ShardingInfo;
import java.util.List;
import java.util.Optional;

/** An array of the output, and the shares that it is made of, in rank order. */
record JoinedArray(StoredArray array, List<ArrayShare> shares, Tiling tiling, Layout layout) {
    /** Refuses shares that do not fit together. Where nothing says how they do, they are joined along axis 0. */
    static JoinedArray of(List<ArrayShare> shares, List<AxisRule> rules) {
        requireOneType(shares);
        StoredArray model = shares.getFirst().array();
        Optional<Dtype> type = Optional.ofNullable(model.npy()).map(npy -> joinedType(npy.type(), shares));
        Tiling tiling = tile(shares, AxisRule.find(rules, model));
        StoredArray array = type.isPresent()
                ? StoredArray.of(model.name(), new NpyHeader(type.get(), inFortranOrder(shares), tiling.shape()))
                : new StoredArray(model.name(), model.type(), tiling.shape(), bytes(tiling), null);
        return new JoinedArray(array, shares, tiling, new Layout(array, tiling));
    }

    /** Returns whether the shares could fit in several ways, and neither a rule nor their metadata says in which. */
    static boolean isUndecided(List<ArrayShare> shares, List<AxisRule> rules) {
        StoredArray model = shares.getFirst().array();
        return shares.size() > 1
                && !model.shape().isEmpty()
                && !isRecorded(shares)
                && AxisRule.find(rules, model).isEmpty();
    }

    /** Leaves NumPy's types alone, which may differ in their layout. */
    static void requireOneType(List<ArrayShare> shares) {
        StoredArray model = shares.getFirst().array();
        for (ArrayShare share : shares) {
            StoredArray array = share.array();
            if ((array.npy() == null || model.npy() == null) && !array.type().equals(model.type())) {
                throw otherType(share, shares.getFirst());
            }
        }
    }

    Optional<ArrayShare> shareOf(int rank) {
        return shares.stream().filter(share -> share.shard().rank() == rank).findFirst();
    }

    private static boolean isRecorded(List<ArrayShare> shares) {
        return shares.stream().anyMatch(share -> share.origin() != null);
    }

    private static Tiling tile(List<ArrayShare> shares, Optional<AxisRule> rule) {
        ArrayShare first = shares.getFirst();
        if (first.array().shape().isEmpty()) {
            return Tiling.replicated(shares);
        } else if (isRecorded(shares)) {
            Tiling recorded = Tiling.recorded(shares);
            if (shares.size() > 1 && rule.isPresent()) {
                requireAgreement(rule.get(), recorded, first);
            }
            return recorded;
        } else if (shares.size() == 1 || rule.filter(AxisRule::saysSame).isPresent()) {
            return Tiling.replicated(shares);
        }
        return Tiling.concatenated(
                shares, rule.map(found -> found.axisOf(first)).orElse(0));
    }

    private static void requireAgreement(AxisRule rule, Tiling recorded, ArrayShare first) {
        List<Integer> split = recorded.splitAxes();
        boolean replicated = split.isEmpty()
                && recorded.filled().stream().anyMatch(tile -> tile.copies().size() > 1);
        boolean agrees =
                rule.saysSame() ? split.isEmpty() : List.of(rule.axisOf(first)).containsAll(split) && !replicated;
        if (!agrees) {
            throw new IllegalArgumentException(rule + " contradicts the shards' " + ShardingInfo.KEY + ", by which "
                    + first.array().label()
                    + (replicated
                            ? " is whole in each"
                            : " is split along " + (split.size() == 1 ? "axis " + split.getFirst() : "axes " + split))
                    + "; these shards need no --axis");
        }
    }

    private static long bytes(Tiling tiling) {
        long bytes = 0;
        for (Tiling.Tile tile : tiling.tiles()) {
            ArrayShare share = tile.copies().getFirst();
            bytes += share.array().bytes();
            if (bytes < 0) {
                throw new IllegalArgumentException("with " + share + " there are too many bytes for any array");
            }
        }
        return bytes;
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
