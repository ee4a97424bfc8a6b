package io.p2pcomm.internal.collective;

import io.p2pcomm.internal.schedule.Place;
import java.util.List;
import java.util.function.IntToLongFunction;

/** A buffer divided into one block for each member of a team. */
record Blocks(Place base, IntToLongFunction offsets, IntToLongFunction counts) {
    /** Blocks of {@code count} elements, {@code stride} apart. */
    static Blocks strided(Place base, long stride, long count) {
        return new Blocks(base, member -> member * stride, _ -> count);
    }

    /** Blocks of the given lengths, end to end. */
    static Blocks packed(Place base, List<Long> counts) {
        long[] starts = new long[counts.size() + 1];
        for (int member = 0; member < counts.size(); member++) {
            starts[member + 1] = starts[member] + counts.get(member);
        }
        return between(base, member -> starts[member]);
    }

    /** {@code total} elements dealt evenly to the first {@code parts} members; any others get none. */
    static Blocks split(Place base, long total, int parts) {
        return between(base, member -> total * Math.min(member, parts) / parts);
    }

    private static Blocks between(Place base, IntToLongFunction starts) {
        return new Blocks(base, starts, member -> starts.applyAsLong(member + 1) - starts.applyAsLong(member));
    }

    /** Up to {@code count} elements of every block, from {@code offset} within it. */
    Blocks segment(long offset, long count) {
        return new Blocks(
                base,
                member -> offsets.applyAsLong(member) + Math.min(offset, count(member)),
                member -> Math.clamp(count(member) - offset, 0, count));
    }

    Place at(int member) {
        return base.plus(offsets.applyAsLong(member));
    }

    long count(int member) {
        return counts.applyAsLong(member);
    }

    /** The elements in the blocks from {@code first} up to but not including {@code end}, if they lie end to end. */
    long count(int first, int end) {
        return end == first ? 0 : offsets.applyAsLong(end - 1) + count(end - 1) - offsets.applyAsLong(first);
    }
}
