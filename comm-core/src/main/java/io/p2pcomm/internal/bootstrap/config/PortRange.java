package io.p2pcomm.internal.bootstrap.config;

import java.util.List;
import java.util.stream.IntStream;

/** The ports from {@code first} to {@code last}, inclusive. */
public record PortRange(int first, int last) {
    public static PortRange parse(String text) {
        String[] ends = text.split("[-:]", 2);
        PortRange range = new PortRange(Endpoint.port(ends[0].strip()), Endpoint.port(ends[ends.length - 1].strip()));
        if (range.last < range.first) {
            throw new IllegalArgumentException("expected a range such as 40000-40099, lowest port first");
        }
        return range;
    }

    /** Returns up to {@code count} ports in a row, from a place that {@code offset} picks, wrapping at the end. */
    public List<Integer> from(int offset, int count) {
        int size = last - first + 1;
        return IntStream.range(0, Math.min(count, size))
                .mapToObj(i -> first + Math.floorMod((long) offset + i, size))
                .toList();
    }

    @Override
    public String toString() {
        return first + "-" + last;
    }
}
