package io.p2pcomm.internal.schedule;

/** The buffers that a schedule can name. */
public enum Role {
    /** The caller's input; never written. */
    SEND,
    /** The caller's output, and the one buffer of a broadcast. */
    RECV,
    /** The library's own space, of no defined content at the start of a schedule. */
    SCRATCH,
    /** The initial value of a prefix sum; rank 0 alone has it. */
    INITIAL
}
