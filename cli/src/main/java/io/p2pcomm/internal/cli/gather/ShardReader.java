package io.p2pcomm.internal.cli.gather;

import io.p2pcomm.internal.cli.npy.Dtype;
import io.p2pcomm.internal.cli.npy.NpyHeader;
import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.util.List;

/** Reads this rank's shard as items of the output's type, in the output's order. */
@FunctionalInterface
interface ShardReader {
    /** Fills {@code into} with the items from number {@code first} on. */
    void read(long first, MemorySegment into) throws IOException;

    static ShardReader of(Shard shard, FileChannel file, ConcatenationPlan plan, Arena arena) throws IOException {
        NpyHeader output = plan.array();
        if (output == null) {
            return (first, into) -> readFully(file, first, into);
        }
        NpyHeader input = NpyHeader.parse(shard.head());
        long offset = NpyHeader.length(shard.head());
        if (input.orderMatters() && input.fortranOrder() != output.fortranOrder()) {
            MemorySegment data = file.map(FileChannel.MapMode.READ_ONLY, offset, input.dataBytes(), arena);
            return (first, into) -> transpose(data, input, first, output.type(), into);
        }
        if (input.type().equals(output.type())) {
            return (first, into) ->
                    readFully(file, offset + first * input.type().bytes(), into);
        }
        return converting(file, offset, input.type(), output.type(), arena);
    }

    private static ShardReader converting(FileChannel file, long offset, Dtype from, Dtype to, Arena arena) {
        long batch = Math.max(1, (1 << 20) / Math.max(1, from.bytes()));
        MemorySegment raw = arena.allocate(batch * from.bytes());
        return (first, into) -> {
            long items = into.byteSize() / to.bytes();
            for (long done = 0; done < items; done += batch) {
                long count = Math.min(batch, items - done);
                readFully(file, offset + (first + done) * from.bytes(), raw.asSlice(0, count * from.bytes()));
                for (long i = 0; i < count; i++) {
                    from.convert(raw, i * from.bytes(), to, into, (done + i) * to.bytes());
                }
            }
        };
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

    private static void readFully(FileChannel file, long position, MemorySegment into) throws IOException {
        ByteBuffer buffer = into.asByteBuffer();
        while (buffer.hasRemaining()) {
            if (file.read(buffer, position + buffer.position()) < 0) {
                throw new IOException("it was truncated while it was being read");
            }
        }
    }
}
