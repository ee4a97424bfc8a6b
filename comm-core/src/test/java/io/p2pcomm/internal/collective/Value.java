package io.p2pcomm.internal.collective;

/**
 * A symbolic element, with three fingerprints of the operands that went into it.
 *
 * @param operands depends on which they were
 * @param order depends also on their order, as a concatenation of strings does, but takes constant space
 * @param bits depends also on how they were bracketed, as a floating-point sum does
 */
record Value(long operands, long order, long bits) {
    static Value of(int rank, long index) {
        long seed = mix(mix(rank + 2L) + index);
        return new Value(seed, seed | 1L << 32, seed);
    }

    Value then(Value right) {
        // The halves of an order are a and b of the map x -> ax + b, and maps compose associatively.
        int a = (int) (order >>> 32) * (int) (right.order >>> 32);
        int b = (int) order * (int) (right.order >>> 32) + (int) right.order;
        return new Value(
                operands + right.operands, (long) a << 32 | Integer.toUnsignedLong(b), mix(mix(bits) + right.bits));
    }

    private static long mix(long x) {
        long y = (x ^ (x >>> 31)) * 0x9e3779b97f4a7c15L;
        return (y ^ (y >>> 29)) * 0xbf58476d1ce4e5b9L + 1;
    }
}
