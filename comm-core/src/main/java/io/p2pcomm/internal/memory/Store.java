package io.p2pcomm.internal.memory;

/** The kinds of store that a copy can write with. Whoever reads the bytes cannot tell which it was. */
enum Store {
    /** Java's own copy. Each line is first fetched from whichever cache has it, which is slow if that is far away. */
    PLAIN,

    /** Whole lines, by the string instruction on x86-64. Many processors then claim a line without fetching it. */
    STRING,

    /** Non-temporal stores, which go past the caches to memory, at the same cost wherever the reader is. */
    STREAMING
}
