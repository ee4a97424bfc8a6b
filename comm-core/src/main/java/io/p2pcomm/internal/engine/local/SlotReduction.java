package io.p2pcomm.internal.engine.local;

import io.p2pcomm.DataType;
import io.p2pcomm.ReduceOp;
import io.p2pcomm.internal.collective.ReductionOrder;
import io.p2pcomm.internal.engine.call.Collective;
import io.p2pcomm.internal.memory.Memory;
import io.p2pcomm.internal.reduce.BuiltInOp;
import io.p2pcomm.internal.reduce.CustomOp;
import io.p2pcomm.internal.reduce.Halvings;
import io.p2pcomm.internal.reduce.HostReducer;
import io.p2pcomm.internal.schedule.Operation;
import java.lang.foreign.MemorySegment;
import java.util.Objects;

/**
 * Combines one piece of several members' operands, in the order that the same call has by messages or on a GPU. Only the
 * last step writes to the result, which may therefore be this rank's own operand.
 */
final class SlotReduction {
    private final HostReducer reducer;
    private final int rank;
    private final int size;

    /** By rank, the address of another member's operand. */
    private final long[] operands;

    /** A partial result for each level of brackets. Two members need none. */
    private Memory partials = Memory.EMPTY;

    private long ownAt;
    private long bytes;

    SlotReduction(HostReducer reducer, int rank, int size) {
        this.reducer = reducer;
        this.rank = rank;
        this.size = size;
        this.operands = new long[size];
    }

    void setOperand(int member, long address) {
        operands[member] = address;
    }

    /** Combines the operands of the first so many members. This rank's own begins at {@code inputAt}. */
    void combine(Collective call, int members, long inputAt, Memory into, long intoAt, long length) {
        ownAt = inputAt;
        bytes = length;
        Memory own = SlotPlan.input(call);
        if (members > 1) {
            ReduceOp op = Objects.requireNonNull(call.reduceOp());
            ReductionOrder order =
                    orderOf(call.operation(), call.wholeCount() * call.type().byteSize(), op);
            combineRun(order, op, call.type(), own, 0, members, 0, into, intoAt);
        } else if (rank != 0 || !call.isInPlace()) {
            Memory.copy(memoryOf(0, own), offsetOf(0), into, intoAt, length);
        }
    }

    /** Combines every member's operand into a whole result, and divides an average. The longest block decides the order. */
    void combineWhole(
            Operation operation, BuiltInOp op, DataType type, long longest, Memory own, long inputAt, Memory into) {
        ownAt = inputAt;
        bytes = into.bytes();
        combineRun(orderOf(operation, longest, op), op, type, own, 0, size, 0, into, 0);
        if (op == BuiltInOp.AVG && Halvings.needsDivision(size)) {
            reducer.divide(type, into, 0, bytes, Halvings.divisor(size));
        }
    }

    /** Two members combine their operands in rank order, whatever the call. */
    private ReductionOrder orderOf(Operation operation, long wholeBytes, ReduceOp op) {
        if (size == 2) {
            return ReductionOrder.LEFT_TO_RIGHT;
        }
        reservePartials();
        return ReductionOrder.onOneHost(operation, size, wholeBytes, op instanceof CustomOp);
    }

    private void combineRun(
            ReductionOrder order,
            ReduceOp op,
            DataType type,
            Memory own,
            int first,
            int end,
            int level,
            Memory into,
            long intoAt) {
        int cut = end - first == 2 ? first + 1 : order.cut(first, end, size);
        boolean leftIsRun = cut - first > 1;
        boolean rightIsRun = end - cut > 1;
        int leftRank = order.rankAt(first, rank, size);
        int rightRank = order.rankAt(cut, rank, size);
        long leftAt = leftIsRun ? level * stride() : offsetOf(leftRank);
        long rightAt = rightIsRun ? (level + 1) * stride() : offsetOf(rightRank);
        if (leftIsRun) {
            combineRun(order, op, type, own, first, cut, level, partials, leftAt);
        }
        if (rightIsRun) {
            combineRun(order, op, type, own, cut, end, level + 1, partials, rightAt);
        }
        Memory left = leftIsRun ? partials : memoryOf(leftRank, own);
        Memory right = rightIsRun ? partials : memoryOf(rightRank, own);
        reducer.reduce(
                op, Halvings.of(cut - first, end - cut), type, left, leftAt, right, rightAt, into, intoAt, bytes);
    }

    /** Writes {@code initial op input} to a slot, for the first rank of a prefix sum. */
    void joinInitial(Collective call, Memory initial, long at, long slot, long length) {
        ReduceOp op = Objects.requireNonNull(call.reduceOp());
        Memory input = SlotPlan.input(call);
        reducer.reduce(op, Halvings.NONE, call.type(), initial, at, input, at, Memory.ANYWHERE, slot, length);
    }

    private Memory memoryOf(int member, Memory own) {
        return member == rank ? own : Memory.ANYWHERE;
    }

    private long offsetOf(int member) {
        return member == rank ? ownAt : operands[member];
    }

    /** Keeps each partial result aligned for the widest element. */
    private long stride() {
        return (bytes + Long.BYTES - 1) & -Long.BYTES;
    }

    private void reservePartials() {
        int levels = Integer.SIZE - Integer.numberOfLeadingZeros(size - 1);
        if (partials.bytes() < levels * stride()) {
            partials = Memory.of(MemorySegment.ofArray(new long[(int) (levels * stride() / Long.BYTES)]));
        }
    }
}
