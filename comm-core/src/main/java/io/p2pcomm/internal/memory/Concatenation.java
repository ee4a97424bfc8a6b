package io.p2pcomm.internal.memory;

import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.IdentityHashMap;
import java.util.List;
import java.util.Map;
import java.util.NavigableMap;
import java.util.TreeMap;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/** Runs of memory that count as one, end to end. None is empty, and no two overlap. Thread-safe. */
final class Concatenation {
    private final Memory[] parts;

    /** Where each part begins, and where the last ends. */
    private final long[] starts;

    /** By the Java array that they lie in, or this object for none, the parts' indexes by address. */
    private final IdentityHashMap<Object, NavigableMap<Long, Integer>> byAddress = new IdentityHashMap<>();

    /** Read-only segments do not tell which array they lie in, so these are compared one by one. */
    private final List<Integer> unindexed = new ArrayList<>();

    /** The part that was asked for last, as most work goes through them in order. A racy hint. */
    private int recent;

    Concatenation(List<Memory> runs) {
        this.parts = runs.toArray(new Memory[0]);
        this.starts = new long[parts.length + 1];
        for (int i = 0; i < parts.length; i++) {
            if (overlaps(parts[i], 0, starts[i])) {
                throw new IllegalArgumentException("the buffers to concatenate overlap; give tied tensors once");
            }
            starts[i + 1] = starts[i] + parts[i].bytes();
            Object space = spaceOf(parts[i]);
            if (space == null) {
                unindexed.add(i);
            } else {
                byAddress.computeIfAbsent(space, _ -> new TreeMap<>()).put(parts[i].address(), i);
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

    /** Whether a run that is no concatenation overlaps the bytes between two offsets. */
    boolean overlaps(Memory run, long from, long to) {
        Object space = spaceOf(run);
        if (space == null) {
            return IntStream.range(0, parts.length).anyMatch(index -> overlaps(run, index, from, to));
        }
        NavigableMap<Long, Integer> neighbours = byAddress.get(space);
        Map.Entry<Long, Integer> below = neighbours == null ? null : neighbours.lowerEntry(run.address() + run.bytes());
        while (neighbours != null
                && below != null
                && below.getKey() + parts[below.getValue()].bytes() > run.address()) {
            if (overlaps(run, below.getValue(), from, to)) {
                return true;
            }
            below = neighbours.lowerEntry(below.getKey());
        }
        return !unindexed.isEmpty() && unindexed.stream().anyMatch(index -> overlaps(run, index, from, to));
    }

    private boolean overlaps(Memory run, int index, long from, long to) {
        long first = Math.max(from, starts[index]);
        long end = Math.min(to, starts[index + 1]);
        return first < end
                && parts[index].slice(first - starts[index], end - first).overlaps(run);
    }

    private @Nullable Object spaceOf(Memory run) {
        MemorySegment array = run.array();
        return array == null ? this : array.heapBase().orElse(null);
    }
}
