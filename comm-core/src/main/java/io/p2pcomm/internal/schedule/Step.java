package io.p2pcomm.internal.schedule;

/** One thing that a rank does to {@link #count} elements. The count may be zero: the message still travels. */
public sealed interface Step {
    long count();

    record SendTo(int peer, Place from, long count) implements Step {}

    record ReceiveFrom(int peer, Place into, long count) implements Step {}

    /**
     * Combines a message with local elements as it arrives, with no copy in between. It may be of any length, and
     * {@code into} may be {@code local}.
     *
     * @param incomingFirst whether the message is the left operand
     * @param halvings as in {@link Reduce}
     */
    record ReceiveReduce(int peer, Place local, Place into, long count, boolean incomingFirst, int halvings)
            implements Step {}

    record Copy(Place from, Place into, long count) implements Step {}

    /**
     * {@code into} may be either operand.
     *
     * @param halvings what the operands need if the operator is AVG; see {@code Halvings}
     */
    record Reduce(Place left, Place right, Place into, long count, int halvings) implements Step {}
}
