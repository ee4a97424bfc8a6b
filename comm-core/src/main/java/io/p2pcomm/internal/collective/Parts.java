package io.p2pcomm.internal.collective;

/**
 * A reduction's buffers divided among the members that reduce them. The division is of the whole buffer, and a pass
 * takes a segment of every part, so the length of a segment changes neither who reduces an element nor the result.
 *
 * <pre>
 * part    |     0     |     1     |     2     |
 * pass    | 0 | 1 | 2 | 0 | 1 | 2 | 0 | 1 | 2 |
 * </pre>
 */
record Parts(Blocks inputs, Blocks outputs, boolean ordered) {
    /** Deals the elements evenly to the first {@code owners} members; any others get none. */
    static Parts split(Operands whole, int owners) {
        return new Parts(
                Blocks.split(whole.input(), whole.count(), owners),
                Blocks.split(whole.output(), whole.count(), owners),
                whole.ordered());
    }

    /** Up to {@code count} elements of every part, from {@code offset} within it. */
    Parts segment(long offset, long count) {
        return new Parts(inputs.segment(offset, count), outputs.segment(offset, count), ordered);
    }

    Operands of(int member) {
        return new Operands(inputs.at(member), outputs.at(member), inputs.count(member), ordered);
    }
}
