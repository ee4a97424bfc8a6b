package io.p2pcomm.internal.memory;

import java.lang.foreign.MemorySegment;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.NavigableMap;
import java.util.TreeMap;

/** Runs of memory that count as one, end to end. None is empty, and no two overlap. Thread-safe. */
final class Concatenation {
    private final Memory[] parts;

    /** Where each part begins, and where the last ends. */
    private final long[] starts;

    /**
     * The parts' indexes by their first byte: by its address, and then by the Java array, if any, that it lies in. A
     * read-only segment does not give its array away, but two segments are equal if they begin at the same place in one.
     */
    private final NavigableMap<Long, Map<MemorySegment, Integer>> byFirstByte = new TreeMap<>();

    /** The part that was asked for last, as most work goes through them in order. A racy hint. */
    private int recent;

    Concatenation(List<Memory> runs) {
        this.parts = runs.toArray(new Memory[0]);
        this.starts = new long[parts.length + 1];
        for (int i = 0; i < parts.length; i++) {
            starts[i + 1] = starts[i] + parts[i].bytes();
            byFirstByte
                    .computeIfAbsent(parts[i].address(), _ -> new HashMap<>())
                    .put(placeIn(parts[i], parts[i].address()), i);
        }
        for (int i = 0; i < parts.length; i++) {
            if (anyBeginsIn(parts[i], 0, starts[i]) || anyBeginsIn(parts[i], starts[i + 1], bytes())) {
                throw new IllegalArgumentException("the buffers to concatenate overlap; give tied tensors once");
            }
        }
    }

    long bytes() {
        return starts[parts.length];
    }

    /** From an offset to the end of its part, or as much of that as is wanted. */
    Memory run(long offset, long wanted) {
        int index = indexAt(offset);
        Memory part = parts[index];
        long skipped = offset - starts[index];
        return skipped == 0 && wanted >= part.bytes()
                ? part
                : part.slice(skipped, Math.min(wanted, part.bytes() - skipped));
    }

    /** How many bytes the part has from an offset on. */
    long runBytes(long offset) {
        return starts[indexAt(offset) + 1] - offset;
    }

    private int indexAt(long offset) {
        int index = recent;
        if (offset >= starts[index + 1] && index + 1 < parts.length) {
            index++;
        }
        if (offset < starts[index] || offset >= starts[index + 1]) {
            int found = Arrays.binarySearch(starts, offset);
            index = found >= 0 ? found : -found - 2;
        }
        recent = index;
        return index;
    }

    /** Whether a part that begins between two offsets has its first byte in a run that is no concatenation. */
    boolean anyBeginsIn(Memory run, long from, long to) {
        for (var at :
                byFirstByte.subMap(run.address(), run.address() + run.bytes()).entrySet()) {
            Integer index = at.getValue().get(placeIn(run, at.getKey()));
            if (index != null && starts[index] >= from && starts[index] < to && parts[index].overlaps(run)) {
                return true;
            }
        }
        return false;
    }

    private static MemorySegment placeIn(Memory run, long address) {
        MemorySegment array = run.array();
        return array == null ? MemorySegment.NULL : array.asSlice(address - run.address());
    }
}
