package io.p2pcomm.internal.cli.gather;

import io.p2pcomm.P2PComm;
import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.function.Consumer;

/**
 * Moves the data of one array after another from the shards to the output. A chunk is filled with a stretch of a large
 * array or with many small ones, and then gathered in one call. All methods are collectives.
 */
final class ChunkedCopy implements AutoCloseable {
    /** Bounds the bookkeeping of a chunk of tiny arrays, which is a few numbers for each array and rank. */
    private static final int MAX_STRETCHES = 1024;

    /** Work on the output, which only the ranks that write one do. */
    @FunctionalInterface
    interface Writing {
        void to(JoinedFile output) throws IOException;
    }

    /** The items of an array from {@code from} up to {@code to}. */
    private record Stretch(JoinedArray array, Layout layout, long from, long to) {}

    private final P2PComm comm;
    private final SharedFileErrors errors;
    private final Consumer<Writing> output;
    private final ProgressListener progress;
    private final long totalBytes;
    private final long capacity;
    private final ChunkExchange exchange;
    private final Arena arena = Arena.ofConfined();
    private final List<Stretch> stretches = new ArrayList<>();

    /** How many bytes each rank has in the chunk so far. */
    private final long[] counts;

    private MemorySegment ordered = MemorySegment.NULL;
    private long usedBytes;
    private long doneBytes;

    ChunkedCopy(
            P2PComm comm,
            SharedFileErrors errors,
            ConcatenationPlan plan,
            JoinOptions options,
            Consumer<Writing> output,
            ProgressListener progress) {
        this.comm = comm;
        this.errors = errors;
        this.output = output;
        this.progress = progress;
        this.totalBytes = plan.dataBytes();
        int largestItem = plan.arrays().stream()
                .mapToInt(joined -> joined.array().bytes() > 0 ? joined.array().itemBytes() : 1)
                .max()
                .orElse(1);
        this.capacity = Math.max(largestItem, Math.min(options.chunkBytes(), totalBytes));
        this.counts = new long[comm.worldSize()];
        this.exchange = new ChunkExchange(comm, capacity, options.device());
    }

    /** Adds an array. {@code reader} fills each place that it is given with this rank's next items. */
    void add(JoinedArray array, Consumer<MemorySegment> reader) {
        Layout layout = array.layout();
        int itemBytes = layout.items() == 0 ? 1 : layout.itemBytes();
        long from = 0;
        do {
            if (usedBytes + itemBytes > capacity || stretches.size() == MAX_STRETCHES) {
                flush();
            }
            long to = from + Math.min(layout.items() - from, (capacity - usedBytes) / itemBytes);
            long[] added = layout.byteCounts(counts.length, from, to);
            if (added[comm.rank()] > 0) {
                reader.accept(exchange.outgoing(counts[comm.rank()], added[comm.rank()]));
            }
            Arrays.setAll(counts, rank -> counts[rank] + added[rank]);
            usedBytes += (to - from) * itemBytes;
            stretches.add(new Stretch(array, layout, from, to));
            from = to;
        } while (from < layout.items());
    }

    /** Gathers and writes what has been added, unless some rank has had trouble with a file. */
    void flush() {
        errors.check();
        MemorySegment gathered = exchange.gather(counts);
        output.accept(file -> write(gathered, file));
        doneBytes += usedBytes;
        if (usedBytes > 0) {
            progress.advance(doneBytes, totalBytes);
        }
        stretches.clear();
        Arrays.fill(counts, 0);
        usedBytes = 0;
    }

    private void write(MemorySegment gathered, JoinedFile file) throws IOException {
        long[] next = new long[counts.length];
        for (int rank = 1; rank < next.length; rank++) {
            next[rank] = next[rank - 1] + counts[rank - 1];
        }
        for (Stretch stretch : stretches) {
            long[] bytes = stretch.layout().byteCounts(counts.length, stretch.from(), stretch.to());
            List<MemorySegment> parts = new ArrayList<>();
            for (int rank = 0; rank < next.length; rank++) {
                parts.add(gathered.asSlice(next[rank], bytes[rank]));
                next[rank] += bytes[rank];
            }
            if (stretch.from() == 0) {
                file.beginArray(stretch.array());
            }
            for (MemorySegment part : stretch.layout().interleaves() ? List.of(interleave(stretch, parts)) : parts) {
                file.write(part.asByteBuffer());
            }
            if (stretch.to() == stretch.layout().items()) {
                file.endArray();
            }
        }
    }

    private MemorySegment interleave(Stretch stretch, List<MemorySegment> parts) {
        if (ordered.byteSize() == 0) {
            ordered = arena.allocate(capacity);
        }
        stretch.layout().interleave(parts, stretch.from(), stretch.to(), ordered);
        return ordered.asSlice(
                0, (stretch.to() - stretch.from()) * stretch.layout().itemBytes());
    }

    @Override
    public void close() {
        try (arena) {
            exchange.close();
        }
    }
}
