package io.p2pcomm.internal.cli.gather;

import io.p2pcomm.P2PComm;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import java.nio.LongBuffer;
import java.nio.file.Path;
import java.util.List;
import java.util.Optional;
import java.util.function.Function;
import java.util.stream.IntStream;

/**
 * Finds out which shares of an array are alike, by their fingerprints. That comes before the transfer, so that shards
 * of different steps are refused at once and not after an hour. The methods are collectives.
 */
final class CopyComparison {
    /** Shares that differ nearly always do so at their start, so the rest need not be read twice. */
    private static final int SAMPLE_BYTES = 64 << 10;

    private static final int BUFFER_BYTES = 1 << 20;

    private final P2PComm comm;
    private final SharedFileErrors errors;
    private final Path input;
    private final Function<JoinedArray, Optional<ShardReader>> readers;

    CopyComparison(
            P2PComm comm, SharedFileErrors errors, Path input, Function<JoinedArray, Optional<ShardReader>> readers) {
        this.comm = comm;
        this.errors = errors;
        this.input = input;
        this.readers = readers;
    }

    /** Refuses shares that differ though only one of them is to be kept. */
    void requireCopiesAlike(List<JoinedArray> all) {
        List<JoinedArray> arrays = all.stream()
                .filter(joined ->
                        joined.tiling().tiles().size() < joined.shares().size())
                .toList();
        List<LongBuffer> prints = fingerprints(arrays, Long.MAX_VALUE);
        for (int i = 0; i < arrays.size(); i++) {
            for (Tiling.Tile tile : arrays.get(i).tiling().tiles()) {
                ArrayShare first = tile.copies().getFirst();
                for (ArrayShare share : tile.copies()) {
                    if (prints.get(share.shard().rank()).get(i)
                            != prints.get(first.shard().rank()).get(i)) {
                        throw new IllegalArgumentException(share + " differs from the one in " + first.shard() + "; "
                                + (first.array().shape().isEmpty()
                                        ? "it has no axis to join along, so it has to be alike in all shards"
                                        : "they are meant to be copies, of which one is kept"));
                    }
                }
            }
        }
    }

    /** Returns the arrays that have the same data, and some, in two shards or more. */
    List<JoinedArray> withIdenticalShares(List<JoinedArray> arrays) {
        List<JoinedArray> suspects = arrays;
        for (long limitBytes : new long[] {0, SAMPLE_BYTES, Long.MAX_VALUE}) {
            List<JoinedArray> compared = suspects;
            List<LongBuffer> prints = fingerprints(compared, limitBytes);
            suspects = IntStream.range(0, compared.size())
                    .filter(i -> hasTwins(compared.get(i), prints, i))
                    .mapToObj(compared::get)
                    .toList();
        }
        return suspects;
    }

    private static boolean hasTwins(JoinedArray joined, List<LongBuffer> prints, int index) {
        record Content(List<Long> shape, long print) {}
        List<Content> contents = joined.shares().stream()
                .filter(share -> share.array().bytes() > 0)
                .map(share -> new Content(
                        share.array().shape(), prints.get(share.shard().rank()).get(index)))
                .toList();
        return contents.stream().distinct().count() < contents.size();
    }

    /** Returns each rank's fingerprint of the start of each array, unless some rank could not read its data. */
    private List<LongBuffer> fingerprints(List<JoinedArray> arrays, long limitBytes) {
        ByteBuffer own = ByteBuffer.allocate(arrays.size() * Long.BYTES);
        arrays.forEach(joined -> own.putLong(fingerprint(joined, limitBytes)));
        errors.check();
        return comm.fence(own.array()).stream()
                .map(bytes -> ByteBuffer.wrap(bytes).asLongBuffer())
                .toList();
    }

    private long fingerprint(JoinedArray joined, long limitBytes) {
        int itemBytes = joined.array().itemBytes();
        long items = joined.shareOf(comm.rank()).map(own -> own.array().items()).orElse(0L);
        if (itemBytes == 0 || items == 0 || limitBytes == 0) {
            return 0;
        }
        long bytes = Math.min(items, Math.ceilDiv(limitBytes, itemBytes)) * itemBytes;
        DataFingerprint print = new DataFingerprint();
        try (Arena arena = Arena.ofConfined();
                ShardReader reader = readers.apply(joined).orElseThrow()) {
            MemorySegment buffer =
                    arena.allocate(Math.min(bytes, (long) Math.ceilDiv(BUFFER_BYTES, itemBytes) * itemBytes));
            errors.attempt("read", input, () -> {
                for (long left = bytes; left > 0; left -= buffer.byteSize()) {
                    MemorySegment next = buffer.asSlice(0, Math.min(left, buffer.byteSize()));
                    reader.read(next);
                    print.add(next);
                }
            });
        }
        return print.value();
    }
}
