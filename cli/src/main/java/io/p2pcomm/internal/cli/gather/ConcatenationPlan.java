package io.p2pcomm.internal.cli.gather;

import static java.util.Objects.requireNonNull;

import io.p2pcomm.internal.cli.npy.NpyHeader;
import io.p2pcomm.internal.cli.npy.NpzIndex;
import io.p2pcomm.internal.cli.safetensors.SafetensorsHeader;
import io.p2pcomm.internal.cli.safetensors.TensorEntry;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Supplier;

/**
 * How the shards become the output. Every rank makes the same plan from the same shards, or throws the same exception.
 *
 * @param header what the output has before its first array
 * @param comment of an output that is a zip file
 * @param arrays in the output's order
 */
@SuppressWarnings("ArrayRecordComponent") // Never compared.
record ConcatenationPlan(JoinFormat format, byte[] header, String comment, List<JoinedArray> arrays) {
    private static final String COMMENT = "zip comment";
    private static final int MAX_QUOTED_CHARS = 100;

    static ConcatenationPlan ofBytes(List<Shard> shards) {
        List<ArrayShare> shares = new ArrayList<>();
        for (Shard shard : shards) {
            long bytes = shard.ends().bytes();
            shares.add(new ArrayShare(shard, new StoredArray("", "bytes", List.of(bytes), bytes, null), 0, false));
        }
        return new ConcatenationPlan(JoinFormat.BYTES, new byte[0], "", List.of(JoinedArray.of(shares)));
    }

    static ConcatenationPlan ofNpy(List<Shard> shards) {
        List<ArrayShare> shares = new ArrayList<>();
        for (Shard shard : shards) {
            byte[] head = shard.ends().head();
            NpyHeader npy = using(shard, () -> npyHeader(head, shard.ends().bytes()));
            if (npy.shape().isEmpty()) {
                throw new IllegalArgumentException(
                        "cannot use " + shard + ": it holds a single value, with no axis to join along");
            }
            shares.add(new ArrayShare(shard, StoredArray.of("", npy), NpyHeader.length(head), false));
        }
        JoinedArray joined = JoinedArray.of(shares);
        return new ConcatenationPlan(
                JoinFormat.NPY, requireNonNull(joined.array().npy()).encode(), "", List.of(joined));
    }

    /** Takes an index for each shard. */
    static ConcatenationPlan ofNpz(List<Shard> shards, List<NpzIndex> indexes) {
        List<ArrayShare> shares = new ArrayList<>();
        List<Map<String, String>> metadata = new ArrayList<>();
        for (Shard shard : shards) {
            NpzIndex index = indexes.get(shard.rank());
            metadata.add(index.comment().isEmpty() ? Map.of() : Map.of(COMMENT, index.comment()));
            for (NpzIndex.Member member : index.members()) {
                String name = member.name();
                StoredArray array = member.head().length == 0
                        ? new StoredArray(name, member.bytes() + " bytes", List.of(), member.bytes(), null)
                        : StoredArray.of(
                                name,
                                using("'" + name + "' in " + shard, () -> npyHeader(member.head(), member.bytes())));
                shares.add(new ArrayShare(shard, array, member.head().length, member.compressed()));
            }
        }
        String comment = merge(shards, metadata).getOrDefault(COMMENT, "");
        return new ConcatenationPlan(JoinFormat.NPZ, new byte[0], comment, byName(shares));
    }

    static ConcatenationPlan ofSafetensors(List<Shard> shards) {
        List<ArrayShare> shares = new ArrayList<>();
        List<Map<String, String>> metadata = new ArrayList<>();
        for (Shard shard : shards) {
            FileEnds ends = shard.ends();
            SafetensorsHeader header = using(shard, () -> SafetensorsHeader.parse(ends.head(), ends.bytes()));
            metadata.add(header.metadata());
            long data = SafetensorsHeader.length(ends.head());
            for (TensorEntry tensor : header.tensors()) {
                StoredArray array = new StoredArray(
                        tensor.name(), tensor.type(), tensor.shape(), tensor.end() - tensor.begin(), null);
                shares.add(new ArrayShare(shard, array, data + tensor.begin(), false));
            }
        }

        // With the widest types first, every tensor is aligned for a reader that maps the file.
        List<JoinedArray> arrays = byName(shares).stream()
                .sorted(Comparator.comparingInt(
                        joined -> -TensorEntry.bits(joined.array().type())))
                .toList();
        List<TensorEntry> tensors = new ArrayList<>();
        long end = 0;
        for (JoinedArray joined : arrays) {
            StoredArray array = joined.array();
            tensors.add(new TensorEntry(array.name(), array.type(), array.shape(), end, end + array.bytes()));
            end += array.bytes();
        }
        byte[] header = new SafetensorsHeader(merge(shards, metadata), tensors).encode();
        return new ConcatenationPlan(JoinFormat.SAFETENSORS, header, "", arrays);
    }

    ConcatenationPlan {
        try {
            var _ = dataBytes(arrays);
        } catch (ArithmeticException e) {
            throw new IllegalArgumentException("the shards' arrays are too large for any one file", e);
        }
    }

    long dataBytes() {
        return dataBytes(arrays);
    }

    boolean joinsByName() {
        return format == JoinFormat.NPZ || format == JoinFormat.SAFETENSORS;
    }

    String description() {
        return switch (format) {
            case BYTES -> dataBytes() + " bytes";
            case NPY ->
                "shape " + arrays.getFirst().array().shapeText() + " of "
                        + arrays.getFirst().array().type();
            case NPZ, SAFETENSORS ->
                arrays.size() + (format == JoinFormat.NPZ ? " array" : " tensor") + (arrays.size() == 1 ? "" : "s")
                        + " of " + dataBytes() + " bytes";
        };
    }

    private static long dataBytes(List<JoinedArray> arrays) {
        return arrays.stream().mapToLong(joined -> joined.array().bytes()).reduce(0, Math::addExact);
    }

    private static <T> T using(Object file, Supplier<T> parser) {
        try {
            return parser.get();
        } catch (IllegalArgumentException e) {
            throw new IllegalArgumentException("cannot use " + file + ": " + e.getMessage(), e);
        }
    }

    private static NpyHeader npyHeader(byte[] head, long fileBytes) {
        NpyHeader header = NpyHeader.parse(head);
        long found = fileBytes - NpyHeader.length(head);
        if (found != header.dataBytes()) {
            throw new IllegalArgumentException(
                    (found < header.dataBytes() ? "it is truncated" : "it holds more than one array") + ": shape "
                            + header.shapeText() + " takes " + header.dataBytes() + " bytes, and there are " + found);
        }
        return header;
    }

    /** Returns the arrays in the order in which their names first occur. */
    private static List<JoinedArray> byName(List<ArrayShare> shares) {
        Map<String, List<ArrayShare>> named = new LinkedHashMap<>();
        for (ArrayShare share : shares) {
            named.computeIfAbsent(share.array().name(), _ -> new ArrayList<>()).add(share);
        }
        return named.values().stream().map(JoinedArray::of).toList();
    }

    private static Map<String, String> merge(List<Shard> shards, List<Map<String, String>> metadata) {
        Map<String, String> merged = new LinkedHashMap<>();
        for (Shard shard : shards) {
            metadata.get(shard.rank()).forEach((key, value) -> {
                String earlier = merged.putIfAbsent(key, value);
                if (earlier != null && !earlier.equals(value)) {
                    Shard first = shards.stream()
                            .filter(other -> metadata.get(other.rank()).containsKey(key))
                            .findFirst()
                            .orElseThrow();
                    throw new IllegalArgumentException("the shards' metadata conflict: " + quote(key) + " is "
                            + quote(value) + " in " + shard + ", but " + quote(earlier) + " in " + first);
                }
            });
        }
        return merged;
    }

    private static String quote(String text) {
        return "'" + (text.length() > MAX_QUOTED_CHARS ? text.substring(0, MAX_QUOTED_CHARS) + "..." : text) + "'";
    }
}
