package io.p2pcomm.internal.collective;

import io.p2pcomm.internal.schedule.Operation;
import io.p2pcomm.internal.schedule.Place;
import io.p2pcomm.internal.schedule.Role;
import io.p2pcomm.internal.schedule.Shape;
import java.util.List;

/** One rank's call of a collective, with its buffers in the forms that the algorithms take. */
record Call(Shape shape, Team team) {
    static final Place SEND = new Place(Role.SEND, 0);
    static final Place RECV = new Place(Role.RECV, 0);

    /** The send buffer of an operation that has a block for each rank in it. */
    Blocks outgoing() {
        return blocks(SEND, shape.sendCounts());
    }

    /** The receive buffer of an operation that has a block for each rank in it. */
    Blocks incoming() {
        return blocks(RECV, shape.recvCounts());
    }

    private Blocks blocks(Place base, List<Long> counts) {
        return counts.isEmpty() ? Blocks.strided(base, shape.count(), shape.count()) : Blocks.packed(base, counts);
    }

    // In place, the memory that two roles have in common goes by one name, so that equal places mean the same memory.

    Shares gathered() {
        return shape.inPlace() ? Shares.inPlace(team, incoming()) : new Shares(team, SEND, incoming());
    }

    Shares scattered() {
        boolean ownIsThere = shape.inPlace() && team.me() == shape.root();
        return ownIsThere ? Shares.inPlace(team, outgoing()) : new Shares(team, RECV, outgoing());
    }

    Operands operands(long offset, long count) {
        return new Operands((shape.inPlace() ? RECV : SEND).plus(offset), RECV.plus(offset), count, shape.ordered());
    }

    /** A segment of every rank's block in a reduce-scatter. */
    Blocks blockSegments(long offset, long count) {
        return outgoing().segment(offset, count);
    }

    /** A segment of this rank's own block in a reduce-scatter. */
    Operands ownSegment(long offset, long count) {
        long own = outgoing().count(team.me());
        Operands operands = operands(Math.min(offset, own), Math.clamp(own - offset, 0, count));
        return shape.inPlace()
                ? operands
                : operands.withInput(blockSegments(offset, count).at(team.me()));
    }

    Scan scan(long offset, long count) {
        return new Scan(
                operands(offset, count),
                shape.operation() == Operation.EXCLUSIVE_PREFIX_SUM,
                shape.hasInitial() ? new Place(Role.INITIAL, offset) : null);
    }
}
