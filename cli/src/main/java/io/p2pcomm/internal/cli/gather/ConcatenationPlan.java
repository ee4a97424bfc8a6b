package io.p2pcomm.internal.cli.gather;

import io.p2pcomm.internal.cli.npy.Dtype;
import io.p2pcomm.internal.cli.npy.NpyHeader;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/**
 * How the shards become the output. Every rank makes the same plan from the same shards, or throws the same exception.
 *
 * @param array the output's header; null when files are joined as bytes
 */
record ConcatenationPlan(@Nullable NpyHeader array, Layout layout) {
    static ConcatenationPlan of(List<Shard> shards) {
        boolean arrays = shards.stream()
                        .anyMatch(shard -> shard.name().toLowerCase(Locale.ROOT).endsWith(".npy"))
                || shards.stream().allMatch(shard -> NpyHeader.hasMagic(shard.head()));
        if (arrays) {
            return ofArrays(
                    shards, shards.stream().map(ConcatenationPlan::header).toList());
        }
        return new ConcatenationPlan(
                null, new Layout(1, shards.stream().mapToLong(Shard::bytes).toArray(), 1));
    }

    private static NpyHeader header(Shard shard) {
        try {
            NpyHeader header = NpyHeader.parse(shard.head());
            long found = shard.bytes() - NpyHeader.length(shard.head());
            if (header.shape().isEmpty()) {
                throw new IllegalArgumentException("it holds a single value, with no axis to join along");
            } else if (found != header.dataBytes()) {
                throw new IllegalArgumentException(
                        (found < header.dataBytes() ? "it is truncated" : "it holds more than one array")
                                + ": shape " + header.shapeText() + " takes " + header.dataBytes()
                                + " bytes, and there are " + found);
            }
            return header;
        } catch (IllegalArgumentException e) {
            throw new IllegalArgumentException("cannot use " + shard + ": " + e.getMessage(), e);
        }
    }

    private static ConcatenationPlan ofArrays(List<Shard> shards, List<NpyHeader> headers) {
        NpyHeader first = headers.getFirst();
        Dtype type = first.type();
        long rows = 0;
        for (Shard shard : shards) {
            NpyHeader header = headers.get(shard.rank());
            Optional<Dtype> joined = type.join(header.type());
            if (joined.isEmpty()) {
                throw new IllegalArgumentException(
                        shard + " has type " + header.type() + ", but " + shards.getFirst() + " has " + first.type());
            } else if (!otherAxes(header).equals(otherAxes(first))) {
                throw new IllegalArgumentException(shard + " has shape " + header.shapeText() + ", but "
                        + shards.getFirst() + " has " + first.shapeText() + "; only the first axis may differ");
            }
            type = joined.get();
            rows += header.shape().getFirst();
            if (rows < 0) {
                throw new IllegalArgumentException("with " + shard + " there are too many rows for any array");
            }
        }
        List<Long> shape = new ArrayList<>(first.shape());
        shape.set(0, rows);

        // As in NumPy, the result is in Fortran order if the shards agree on that, empty ones included.
        List<NpyHeader> ordered = headers.stream()
                .filter(header ->
                        header.shape().stream().filter(length -> length != 1).count() > 1)
                .toList();
        boolean fortran = ordered.stream().anyMatch(NpyHeader::orderMatters)
                && ordered.stream().allMatch(NpyHeader::fortranOrder);
        NpyHeader array = new NpyHeader(type, fortran, shape);
        long[] runs = headers.stream()
                .mapToLong(header -> fortran ? header.shape().getFirst() : header.items())
                .toArray();
        return new ConcatenationPlan(array, new Layout(type.bytes(), runs, fortran ? array.items() / rows : 1));
    }

    private static List<Long> otherAxes(NpyHeader header) {
        return header.shape().subList(1, header.shape().size());
    }
}
