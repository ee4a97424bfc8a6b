package io.p2pcomm.internal.cli.gather;

import java.util.Collections;
import java.util.List;
import java.util.stream.IntStream;

/** A rectangular part of an array: where it begins along each axis, and how long it is. */
record Box(List<Long> origin, List<Long> shape) {
    static Box whole(List<Long> shape) {
        return new Box(Collections.nCopies(shape.size(), 0L), shape);
    }

    boolean isEmpty() {
        return shape.contains(0L);
    }

    long end(int axis) {
        return Math.addExact(origin.get(axis), shape.get(axis));
    }

    long volume() {
        return isEmpty() ? 0 : shape.stream().reduce(1L, Math::multiplyExact);
    }

    boolean overlaps(Box other) {
        return IntStream.range(0, shape.size())
                .allMatch(axis -> origin.get(axis) < other.end(axis) && other.origin.get(axis) < end(axis));
    }
}
