package io.p2pcomm.internal.cli.gather;

import io.p2pcomm.internal.cli.npy.NpyHeader;
import io.p2pcomm.internal.cli.safetensors.TensorEntry;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.List;

/**
 * Where each rank's items lie in an array of the output. A rank holds a box of the array, and its items have the same
 * order in the box as in the output:
 *
 * <pre>
 * a0 a1 b0
 * a2 a3 b1      is stored as      a0 a1 b0 a2 a3 b1 c0 c1 c2
 * c0 c1 c2
 * </pre>
 *
 * So any stretch of the output takes one stretch from each rank. The axes here are in the order of storage, and those
 * after the last one that is split are folded into it, so that a row of a box is one run of items.
 */
final class Layout {
    @SuppressWarnings("ArrayRecordComponent") // Never compared.
    private record Part(int rank, long[] origin, long[] shape) {}

    private final StoredArray array;
    private final List<Part> parts = new ArrayList<>();
    private final long[] shape;
    private final boolean interleaves;

    /** Refuses an array of packed elements that is split inside a byte. */
    Layout(StoredArray array, Tiling tiling) {
        this.array = array;
        List<Integer> split = tiling.splitAxes();
        if (items() == 0 || split.isEmpty()) {
            shape = new long[] {items()};
            tiling.filled().forEach(tile -> parts.add(new Part(rankOf(tile), new long[1], shape)));
        } else {
            int last = isFortran() ? array.shape().size() - 1 - split.getFirst() : split.getLast();
            shape = fold(array.shape(), last);
            for (Tiling.Tile tile : tiling.filled()) {
                parts.add(new Part(
                        rankOf(tile),
                        fold(tile.box().origin(), last),
                        fold(tile.box().shape(), last)));
            }
        }
        boolean inRankOrder = shape.length == 1;
        for (int i = 1; i < parts.size(); i++) {
            inRankOrder &= parts.get(i - 1).origin[0] < parts.get(i).origin[0];
        }
        interleaves = !inRankOrder;
    }

    int itemBytes() {
        return array.itemBytes();
    }

    /** The number of items that there is anything to move for. */
    long items() {
        return itemBytes() == 0 ? 0 : array.items();
    }

    /** Returns whether a stretch is anything but the ranks' parts of it, one after another. */
    boolean interleaves() {
        return interleaves;
    }

    /** Returns how many bytes each rank gives to a stretch of the output. */
    long[] byteCounts(int ranks, long from, long to) {
        long[] counts = new long[ranks];
        for (Part part : parts) {
            counts[part.rank] = (before(part, to) - before(part, from)) * itemBytes();
        }
        return counts;
    }

    /** Puts the ranks' data for a stretch, one segment for each rank, in the output's order. */
    void interleave(List<MemorySegment> data, long from, long to, MemorySegment ordered) {
        int itemBytes = itemBytes();
        for (Part part : parts) {
            MemorySegment source = data.get(part.rank);
            long run = part.shape[shape.length - 1];
            long first = before(part, from);
            long end = before(part, to);
            for (long item = first; item < end; ) {
                long length = Math.min(run - item % run, end - item);
                long target = position(part, item) - from;
                MemorySegment.copy(source, (item - first) * itemBytes, ordered, target * itemBytes, length * itemBytes);
                item += length;
            }
        }
    }

    /** Returns how many of a part's items lie before a position in the output. */
    private long before(Part part, long position) {
        if (position == 0) {
            return 0;
        }
        long count = 0;
        long inner = 1;
        long rest = position;
        for (int axis = shape.length - 1; axis >= 0; axis--) {
            long index = (axis == 0 ? rest : rest % shape[axis]) - part.origin[axis];
            boolean inside = index >= 0 && index < part.shape[axis];
            count = Math.clamp(index, 0, part.shape[axis]) * inner + (inside ? count : 0);
            inner *= part.shape[axis];
            rest /= shape[axis];
        }
        return count;
    }

    /** Returns where one of a part's items lies in the output. */
    private long position(Part part, long item) {
        long position = 0;
        long stride = 1;
        long rest = item;
        for (int axis = shape.length - 1; axis >= 0; axis--) {
            position += (part.origin[axis] + rest % part.shape[axis]) * stride;
            stride *= shape[axis];
            rest /= part.shape[axis];
        }
        return position;
    }

    /** Turns a number for each axis of the array into one for each axis here, of which the last counts items. */
    private long[] fold(List<Long> numbers, int last) {
        long[] folded = inStoredOrder(numbers).stream()
                .limit(last + 1)
                .mapToLong(Long::longValue)
                .toArray();
        folded[last] *= inStoredOrder(array.shape()).stream().skip(last + 1).reduce(1L, Math::multiplyExact);
        if (array.npy() == null) {
            long bits = folded[last] * TensorEntry.bits(array.type());
            if (bits % Byte.SIZE != 0) {
                throw new IllegalArgumentException(
                        array.label() + " of type " + array.type() + " is split in the middle of a byte");
            }
            folded[last] = bits / Byte.SIZE;
        }
        return folded;
    }

    private List<Long> inStoredOrder(List<Long> numbers) {
        return isFortran() ? numbers.reversed() : numbers;
    }

    private boolean isFortran() {
        NpyHeader npy = array.npy();
        return npy != null && npy.fortranOrder();
    }

    private static int rankOf(Tiling.Tile tile) {
        return tile.copies().getFirst().shard().rank();
    }
}
