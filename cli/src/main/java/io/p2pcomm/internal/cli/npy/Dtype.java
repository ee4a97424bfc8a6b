package io.p2pcomm.internal.cli.npy;

import java.lang.foreign.MemorySegment;
import java.util.Optional;

/** The type and layout of an array's items. {@code toString} gives the {@code descr} of a header, less any padding. */
public sealed interface Dtype permits Scalar, Struct {
    /** Items are moved whole, so this bounds the memory that a join needs. */
    int MAX_BYTES = 64 << 20;

    int bytes();

    /**
     * Returns what {@code numpy.concatenate} makes of the two, if they differ in no more than byte order, padding and
     * the length of strings: the machine's order, no padding, and the longer strings.
     */
    Optional<Dtype> join(Dtype other);

    /** Writes one item as {@code target}, a type that {@link #join} has made from this one. */
    void convert(MemorySegment from, long fromOffset, Dtype target, MemorySegment to, long toOffset);
}
