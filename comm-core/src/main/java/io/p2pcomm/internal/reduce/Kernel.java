package io.p2pcomm.internal.reduce;

import io.p2pcomm.DataType;
import io.p2pcomm.internal.memory.Memory;

/**
 * Combines a block of elements in two arrays of its own, small enough to stay in the first-level cache.
 *
 * <p>The JIT compiler cannot tell whether runs of memory at different offsets overlap, and so leaves a loop over them
 * scalar; it does vectorise a loop that uses one index for all its arrays. Each loop has a method to itself, so that it
 * is compiled on its own profile.
 */
interface Kernel {
    int BLOCK_BYTES = 8192;

    /** The left operands, and afterwards the results. */
    Memory left();

    Memory right();

    /** Combines the first {@code bytes} of the block, a multiple of 8. */
    void combine(BuiltInOp op, DataType type, int bytes);

    /** A kernel for a floating-point type. */
    interface Floating extends Kernel {
        /** Does a step of AVG on the first {@code bytes} of the block, a multiple of 8. See {@link Halvings}. */
        void average(int bytes, int halvings);

        /** Divides the first {@code bytes} of {@link #left}, a multiple of 8. */
        void divide(int bytes, float divisor);
    }
}
