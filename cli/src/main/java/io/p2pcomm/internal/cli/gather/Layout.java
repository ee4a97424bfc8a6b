package io.p2pcomm.internal.cli.gather;

import java.lang.foreign.MemorySegment;
import java.util.Arrays;
import java.util.List;

/**
 * Where each rank's items lie in an array of the output. It is {@code cycles} times a run from each rank in turn: one cycle for
 * bytes and for C order, and one for each column in Fortran order.
 *
 * <pre>
 * runs 2, 1 and two cycles:   a0 a1 b0 | a2 a3 b1
 * </pre>
 *
 * So any stretch of the output takes one stretch from each rank.
 */
final class Layout {
    private final int itemBytes;
    private final long[] runs;
    private final long[] starts;
    private final long cycleItems;
    private final long cycles;

    Layout(int itemBytes, long[] runs, long cycles) {
        this.itemBytes = itemBytes;
        this.runs = runs.clone();
        this.cycles = cycles;
        this.cycleItems = Arrays.stream(runs).sum();
        this.starts = new long[runs.length];
        for (int rank = 1; rank < runs.length; rank++) {
            starts[rank] = starts[rank - 1] + runs[rank - 1];
        }
    }

    int itemBytes() {
        return itemBytes;
    }

    /** The number of items that there is anything to move for. */
    long items() {
        return itemBytes == 0 ? 0 : cycleItems * cycles;
    }

    boolean interleaves() {
        return cycles > 1;
    }

    /** Returns how many of a rank's items lie before a position in the output. */
    long before(int rank, long position) {
        return position == 0
                ? 0
                : position / cycleItems * runs[rank] + Math.clamp(position % cycleItems - starts[rank], 0, runs[rank]);
    }

    /** Returns how many bytes each rank gives to a stretch of the output. */
    long[] byteCounts(long from, long to) {
        long[] counts = new long[runs.length];
        Arrays.setAll(counts, rank -> (before(rank, to) - before(rank, from)) * itemBytes);
        return counts;
    }

    /** Puts the ranks' parts of a stretch, one for each rank, in the output's order. */
    void interleave(List<MemorySegment> parts, long from, long to, MemorySegment ordered) {
        for (int rank = 0; rank < runs.length; rank++) {
            long read = 0;
            long end = before(rank, to);
            for (long item = before(rank, from); item < end; ) {
                long inRun = item % runs[rank];
                long length = Math.min(runs[rank] - inRun, end - item);
                long position = item / runs[rank] * cycleItems + starts[rank] + inRun;
                MemorySegment.copy(parts.get(rank), read, ordered, (position - from) * itemBytes, length * itemBytes);
                read += length * itemBytes;
                item += length;
            }
        }
    }
}
