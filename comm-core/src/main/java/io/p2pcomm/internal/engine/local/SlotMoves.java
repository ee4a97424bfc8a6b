package io.p2pcomm.internal.engine.local;

import static io.p2pcomm.internal.engine.local.SlotPlan.input;
import static io.p2pcomm.internal.engine.local.SlotPlan.memoryOf;

import io.p2pcomm.internal.engine.call.Collective;
import io.p2pcomm.internal.memory.Buffer;
import io.p2pcomm.internal.memory.Copier;
import io.p2pcomm.internal.memory.Memory;
import io.p2pcomm.internal.reduce.HostReducer;
import io.p2pcomm.internal.schedule.Operation;
import io.p2pcomm.internal.transport.shm.SlotRings;

/** The copies and reductions of one step of a {@link SlotPlan}. An index counts the steps of the call, from 0. */
final class SlotMoves {
    private final SlotPlan plan;
    private final SlotRings rings;
    private final SlotReduction reduction;
    private final Copier toPeers;
    private final Copier toSelf;
    private final int rank;
    private final int size;

    /** By member, the address of the input that it lends in this call, or zero. */
    final long[] loans;

    SlotMoves(SlotPlan plan, SlotRings rings, HostReducer reducer, Copier toPeers, Copier toSelf, int rank, int size) {
        this.plan = plan;
        this.rings = rings;
        this.reduction = new SlotReduction(reducer, rank, size);
        this.toPeers = toPeers;
        this.toSelf = toSelf;
        this.rank = rank;
        this.size = size;
        this.loans = new long[size];
    }

    /** Writes a piece of this rank's input to its slot. */
    void writeInput(Collective call, long step, long index) {
        Memory input = input(call);
        Buffer initial = call.initialBuffer();
        long slot = rings.payload(rank, step, plan.payloadBytes);
        long at = index * plan.piece;
        if (initial != null) {
            reduction.joinInitial(call, initial.memory(), at, slot, plan.pieceOf(input.bytes(), at));
        } else if (!plan.dealt) {
            write(input, at, slot, plan.pieceOf(input.bytes(), at));
        } else {
            for (int reader = 0; reader < size; reader++) {
                if (reader != rank) {
                    long length = plan.pieceOf(plan.inputBlock(reader), at);
                    write(input, plan.inputStarts[reader] + at, slot + plan.lane(rank, reader), length);
                }
            }
        }
    }

    /** Writes the piece of a parted allreduce's result that this rank reduced some steps ago. */
    void writeResult(Collective call, long step, long index) {
        long at = (index - plan.lag) * plan.piece;
        if (at >= 0) {
            long lane = rings.payload(rank, step, plan.payloadBytes) + plan.lane(rank, rank);
            long length = plan.pieceOf(plan.inputBlock(rank), at);
            write(memoryOf(call.receiveBuffer()), plan.inputStarts[rank] + at, lane, length);
        }
    }

    private void write(Memory from, long at, long slot, long length) {
        if (length > 0) {
            toPeers.copy(from, at, Memory.ANYWHERE, slot, length);
        }
    }

    /** Copies a piece of what this rank gives itself. It comes right after the write, while the input is in the cache. */
    void keepOwn(Collective call, long index) {
        if (!call.isInPlace()) {
            Memory input = input(call);
            long at = index * plan.piece;
            long from = plan.dealt ? plan.inputStarts[rank] + at : at;
            long length = plan.pieceOf(plan.dealt ? plan.inputBlock(rank) : input.bytes(), at);
            deliver(call, input, from, plan.collects ? plan.resultStarts[rank] + at : at, length);
        }
    }

    /** Takes a step's pieces from the members that this rank reads. They have all posted it, or lend their input. */
    void read(Collective call, long step, long index) {
        long at = index * plan.piece;
        if (plan.reduces) {
            reduce(call, step, at);
            // The caller's operator may have ended the call, by closing one of its buffers.
            if (plan.parted && index >= plan.lag && !call.isDone()) {
                readResults(call, step, at - plan.lag * plan.piece);
            }
            return;
        }
        long whole = memoryOf(call.receiveBuffer()).bytes();
        for (int writer = plan.firstWriter; writer < plan.endWriter; writer++) {
            if (writer != rank) {
                long length = plan.pieceOf(plan.collects ? plan.resultBlock(writer) : whole, at);
                long to = plan.collects ? plan.resultStarts[writer] + at : at;
                deliver(call, Memory.ANYWHERE, pieceFrom(writer, step, at), to, length);
            }
        }
    }

    private void reduce(Collective call, long step, long at) {
        Memory result = memoryOf(call.receiveBuffer());
        long length = plan.pieceOf(plan.dealt ? plan.inputBlock(rank) : result.bytes(), at);
        if (length <= 0) {
            return;
        }
        Buffer initial = call.initialBuffer();
        if (initial != null) {
            boolean exclusive = call.operation() == Operation.EXCLUSIVE_PREFIX_SUM;
            Memory from = exclusive ? initial.memory() : Memory.ANYWHERE;
            deliver(call, from, exclusive ? at : pieceFrom(rank, step, at), at, length);
            return;
        }
        for (int writer = 0; writer < plan.endWriter; writer++) {
            if (writer != rank) {
                reduction.setOperand(writer, pieceFrom(writer, step, at));
            }
        }
        long ownAt = plan.dealt ? plan.inputStarts[rank] + at : at;
        reduction.combine(call, plan.endWriter, ownAt, result, plan.parted ? ownAt : at, length);
    }

    private void readResults(Collective call, long step, long at) {
        for (int owner = 0; owner < size; owner++) {
            if (owner != rank) {
                long lane = rings.payload(owner, step, plan.payloadBytes) + plan.lane(owner, owner);
                long length = plan.pieceOf(plan.inputBlock(owner), at);
                deliver(call, Memory.ANYWHERE, lane, plan.inputStarts[owner] + at, length);
            }
        }
    }

    /** The address of the piece that a writer has for this rank. */
    private long pieceFrom(int writer, long step, long at) {
        if (loans[writer] != 0) {
            return loans[writer] + (plan.dealt ? plan.inputStarts[rank] : 0) + at;
        }
        return rings.payload(writer, step, plan.payloadBytes) + plan.lane(writer, rank);
    }

    private void deliver(Collective call, Memory from, long fromAt, long resultAt, long length) {
        if (length > 0) {
            toSelf.copy(from, fromAt, memoryOf(call.receiveBuffer()), resultAt, length);
        }
    }
}
