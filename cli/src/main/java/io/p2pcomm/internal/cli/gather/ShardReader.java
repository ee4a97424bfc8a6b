package io.p2pcomm.internal.cli.gather;

import io.p2pcomm.internal.cli.npy.Dtype;
import io.p2pcomm.internal.cli.npy.NpyHeader;
import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.nio.file.Path;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** Reads this rank's share of an array from start to end, as items of the output's type and in the output's order. */
final class ShardReader implements AutoCloseable {
    private static final int BATCH_BYTES = 1 << 20;

    private final ShardFile file;
    private final ArrayShare share;
    private final StoredArray joined;
    private final Path output;
    private final Arena arena = Arena.ofConfined();
    private @Nullable MemorySegment mapped;
    private @Nullable MemorySegment batch;
    private long itemsRead;

    ShardReader(ShardFile file, ArrayShare share, StoredArray joined, Path output) {
        this.file = file;
        this.share = share;
        this.joined = joined;
        this.output = output;
    }

    /** Fills {@code into}, which has room for at least one, with the next items. */
    void read(MemorySegment into) throws IOException {
        NpyHeader from = share.array().npy();
        NpyHeader to = joined.npy();
        if (from != null && to != null && from.orderMatters() && from.fortranOrder() != to.fortranOrder()) {
            if (mapped == null) {
                mapped = file.map(share, output, arena);
            }
            transpose(mapped, from, itemsRead, to.type(), into);
        } else {
            if (itemsRead == 0) {
                file.seek(share);
            }
            if (from == null || to == null || from.type().equals(to.type())) {
                file.read(into);
            } else {
                convert(from.type(), to.type(), into);
            }
        }
        itemsRead += into.byteSize() / joined.itemBytes();
    }

    @Override
    public void close() {
        arena.close();
    }

    private void convert(Dtype from, Dtype to, MemorySegment into) throws IOException {
        long batchItems = Math.clamp(
                BATCH_BYTES / Math.max(1, from.bytes()), 1, share.array().items());
        if (batch == null) {
            batch = arena.allocate(batchItems * from.bytes());
        }
        long items = into.byteSize() / to.bytes();
        for (long done = 0; done < items; done += batchItems) {
            long count = Math.min(batchItems, items - done);
            file.read(batch.asSlice(0, count * from.bytes()));
            for (long i = 0; i < count; i++) {
                from.convert(batch, i * from.bytes(), to, into, (done + i) * to.bytes());
            }
        }
    }

    /** Reads a Fortran-order array in C order, down one column at a time, which is how it lies in the file. */
    private static void transpose(MemorySegment data, NpyHeader input, long first, Dtype to, MemorySegment into) {
        Dtype from = input.type();
        long rows = input.shape().getFirst();
        long columns = input.items() / rows;
        long items = into.byteSize() / to.bytes();
        for (long top = 0; top < Math.min(columns, items); top++) {
            long source = fortranColumn(input.shape(), (first + top) % columns) * rows + (first + top) / columns;
            for (long i = top; i < items; i += columns) {
                from.convert(data, source++ * from.bytes(), to, into, i * to.bytes());
            }
        }
    }

    /** Renumbers a position among the axes after the first, from the last axis fastest to the last axis slowest. */
    private static long fortranColumn(List<Long> shape, long column) {
        long rest = column;
        long result = 0;
        for (int axis = shape.size() - 1; axis > 0; axis--) {
            long length = shape.get(axis);
            result = result * length + rest % length;
            rest /= length;
        }
        return result;
    }
}
