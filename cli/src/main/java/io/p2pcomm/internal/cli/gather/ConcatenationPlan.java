package io.p2pcomm.internal.cli.gather;

import static java.util.Objects.requireNonNull;

import io.p2pcomm.internal.cli.npy.NpyHeader;
import io.p2pcomm.internal.cli.npy.NpzIndex;
import io.p2pcomm.internal.cli.safetensors.SafetensorsHeader;
import io.p2pcomm.internal.cli.safetensors.ShardingInfo;
import io.p2pcomm.internal.cli.safetensors.TensorEntry;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Comparator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Supplier;
import java.util.stream.Collectors;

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
    private static final int MAX_LISTED = 8;

    static ConcatenationPlan ofBytes(List<Shard> shards) {
        List<ArrayShare> shares = new ArrayList<>();
        for (Shard shard : shards) {
            long bytes = shard.ends().bytes();
            shares.add(new ArrayShare(shard, new StoredArray("", "U8", List.of(bytes), bytes, null), 0, false, null));
        }
        return new ConcatenationPlan(JoinFormat.BYTES, new byte[0], "", List.of(JoinedArray.of(shares, List.of())));
    }

    static ConcatenationPlan ofNpy(List<Shard> shards, List<AxisRule> rules) {
        List<ArrayShare> shares = new ArrayList<>();
        for (Shard shard : shards) {
            byte[] head = shard.ends().head();
            NpyHeader npy = using(shard, () -> npyHeader(head, shard.ends().bytes()));
            if (npy.shape().isEmpty() && rules.isEmpty()) {
                throw new IllegalArgumentException(
                        "cannot use " + shard + ": it holds a single value, with no axis to join along");
            }
            shares.add(new ArrayShare(shard, StoredArray.of("", npy), NpyHeader.length(head), false, null));
        }
        if (!rules.isEmpty() && AxisRule.find(rules, shares.getFirst().array()).isEmpty()) {
            throw new IllegalArgumentException(
                    "the array in a .npy file has no name to match; give --axis N or --axis '*=same'");
        }
        JoinedArray joined = JoinedArray.of(shares, rules);
        return new ConcatenationPlan(
                JoinFormat.NPY, requireNonNull(joined.array().npy()).encode(), "", List.of(joined));
    }

    /** Takes an index for each shard. */
    static ConcatenationPlan ofNpz(List<Shard> shards, List<NpzIndex> indexes, List<AxisRule> rules) {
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
                shares.add(new ArrayShare(shard, array, member.head().length, member.compressed(), null));
            }
        }
        String comment = merge(shards, metadata).getOrDefault(COMMENT, "");
        return new ConcatenationPlan(JoinFormat.NPZ, new byte[0], comment, join(byName(shares), rules));
    }

    static ConcatenationPlan ofSafetensors(List<Shard> shards, List<AxisRule> rules) {
        List<ArrayShare> shares = new ArrayList<>();
        List<Map<String, String>> metadata = new ArrayList<>();
        for (Shard shard : shards) {
            FileEnds ends = shard.ends();
            SafetensorsHeader header = using(shard, () -> SafetensorsHeader.parse(ends.head(), ends.bytes()));
            Map<String, List<Long>> origins = using(shard, () -> ShardingInfo.origins(header));
            // The output's tensors are whole, so offsets would be untrue of it.
            Map<String, String> kept = new LinkedHashMap<>(header.metadata());
            kept.remove(ShardingInfo.KEY);
            metadata.add(kept);
            long data = SafetensorsHeader.length(ends.head());
            for (TensorEntry tensor : header.tensors()) {
                StoredArray array = new StoredArray(
                        tensor.name(), tensor.type(), tensor.shape(), tensor.end() - tensor.begin(), null);
                shares.add(new ArrayShare(shard, array, data + tensor.begin(), false, origins.get(tensor.name())));
            }
        }
        Map<String, String> merged = merge(shards, metadata);
        Collection<List<ArrayShare>> named = byName(shares);
        named.forEach(JoinedArray::requireOneType);
        refuseUndecided(
                "is in several shards, and nothing says whether it was split or copied",
                named.stream()
                        .filter(group -> JoinedArray.isUndecided(group, rules))
                        .map(group -> group.getFirst().array())
                        .toList());

        // With the widest types first, every tensor is aligned for a reader that maps the file.
        List<JoinedArray> arrays = join(named, rules).stream()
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
        byte[] header = new SafetensorsHeader(merged, tensors).encode();
        return new ConcatenationPlan(JoinFormat.SAFETENSORS, header, "", arrays);
    }

    /** Throws if there are any arrays that need a rule and have none. */
    static void refuseUndecided(String why, List<StoredArray> arrays) {
        if (!arrays.isEmpty()) {
            String names = arrays.stream()
                    .limit(MAX_LISTED)
                    .map(array -> quote(array.key()))
                    .collect(Collectors.joining(", "));
            throw new IllegalArgumentException((arrays.size() == 1 ? "" : "each of ") + names
                    + (arrays.size() > MAX_LISTED ? " and " + (arrays.size() - MAX_LISTED) + " more " : " ") + why
                    + "; give --axis GLOB=N to join along axis N, --axis GLOB=same to keep one copy, and last"
                    + " --axis N for all the rest");
        }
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

    /** Returns the rules that decide nothing, which are likely to be misspelt or in the wrong order. */
    List<AxisRule> idle(List<AxisRule> rules) {
        List<AxisRule> idle = new ArrayList<>(rules);
        arrays.forEach(joined -> AxisRule.find(rules, joined.array()).ifPresent(idle::remove));
        return idle;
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
    private static Collection<List<ArrayShare>> byName(List<ArrayShare> shares) {
        Map<String, List<ArrayShare>> named = new LinkedHashMap<>();
        for (ArrayShare share : shares) {
            named.computeIfAbsent(share.array().name(), _ -> new ArrayList<>()).add(share);
        }
        return named.values();
    }

    private static List<JoinedArray> join(Collection<List<ArrayShare>> named, List<AxisRule> rules) {
        return named.stream().map(shares -> JoinedArray.of(shares, rules)).toList();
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
