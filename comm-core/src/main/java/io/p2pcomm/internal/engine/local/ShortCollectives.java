package io.p2pcomm.internal.engine.local;

import io.p2pcomm.DataType;
import io.p2pcomm.internal.engine.call.Issuer;
import io.p2pcomm.internal.engine.call.Signatures;
import io.p2pcomm.internal.engine.call.Tally;
import io.p2pcomm.internal.engine.call.Verb;
import io.p2pcomm.internal.engine.fault.CallHistory;
import io.p2pcomm.internal.memory.Copier;
import io.p2pcomm.internal.memory.Memory;
import io.p2pcomm.internal.reduce.BuiltInOp;
import io.p2pcomm.internal.reduce.HostReducer;
import io.p2pcomm.internal.schedule.Operation;
import io.p2pcomm.internal.transport.shm.SlotLayout;
import io.p2pcomm.internal.transport.shm.SlotRings;
import org.jspecify.annotations.Nullable;

/**
 * Does a blocking collective whole, if it fits one step: one write, and a read of each member's.
 *
 * <p>It works from the bare arguments, since filling in a call and a plan takes as long as all the rest. The slot gets
 * just what a {@link SlotRunner} would write, so a member may use either, and a call that cannot end here goes on there.
 */
public final class ShortCollectives {
    private final SlotSteps steps;
    private final SlotRings rings;
    private final SlotReduction reduction;
    private final Copier toPeers;
    private final Copier toSelf;
    private final CallHistory history;
    private final Tally tally;
    private final int rank;
    private final int size;

    public ShortCollectives(
            SlotSteps steps, HostReducer reducer, Copier toPeers, Copier toSelf, CallHistory history, Tally tally) {
        this.steps = steps;
        this.rings = steps.rings;
        this.rank = steps.rank;
        this.size = steps.size;
        this.reduction = new SlotReduction(reducer, rank, size);
        this.toPeers = toPeers;
        this.toSelf = toSelf;
        this.history = history;
        this.tally = tally;
    }

    /**
     * Returns whether the call has ended. If not, it may have been posted, so it has to be issued next. The arguments are
     * those of {@link Issuer#issue}.
     */
    public boolean run(
            Verb verb,
            Operation operation,
            DataType type,
            long count,
            long[] counts,
            int root,
            Memory input,
            Memory result,
            @Nullable BuiltInOp op,
            boolean inPlace) {
        int element = type.byteSize();
        boolean even = counts.length == 0;
        long longest = even ? count * element : 0;
        long ownAt = rank * longest;
        for (int member = 0; member < counts.length; member++) {
            longest = Math.max(longest, counts[member] * element);
            ownAt += member < rank ? counts[member] * element : 0;
        }
        long own = even ? longest : counts[rank] * element;
        boolean deals = operation.deals();
        int lanes = deals ? size - 1 : 1;
        long piece = SlotPlan.wholePiece(longest, lanes);
        boolean inCell = piece * lanes <= SlotLayout.CELL_PAYLOAD_BYTES;
        long step = steps.first;
        if (!(inCell || SlotPlan.isOneStep(operation, piece, size))
                || steps.stalled
                || !rings.hasRoom(step, piece * lanes)) {
            return false;
        }

        boolean fromRoot = operation.isFromRoot();
        boolean toRoot = operation.isToRoot();
        boolean writes = fromRoot ? rank == root : !(toRoot && rank == root);
        long payload = SlotLayout.payload(step, piece * lanes, size);
        if (writes && deals) {
            deal(input, rings.address(rank) + payload, piece, longest, counts, element);
        } else if (writes && own > 0) {
            toPeers.copy(input, 0, Memory.ANYWHERE, rings.address(rank) + payload, own);
        }
        boolean eager = inCell && even && (fromRoot || toRoot);
        long signature = Signatures.pack(verb, -1, type, root, Signatures.operatorCode(op));
        if (!steps.postWhole(history.begun(), signature, count, eager)) {
            return false;
        }

        // The members' steps take a while to get here, so work that is done before they are awaited costs nothing.
        int firstWriter = fromRoot ? root : 0;
        int endWriter = fromRoot ? root + 1 : toRoot && rank != root ? 0 : size;
        boolean usesOwnInput = rank >= firstWriter && rank < endWriter;
        boolean collects = op == null && !fromRoot;
        if (usesOwnInput && op == null && !inPlace && (collects || deals) && own > 0) {
            toSelf.copy(input, deals ? ownAt : 0, result, collects ? ownAt : 0, own);
        }
        if (!steps.hearAll(eager ? firstWriter : 0, eager ? endWriter : size, history.begun(), signature, count)
                || !(eager || steps.onAllPosted())) {
            return false;
        }

        long received = 0;
        long resultAt = 0;
        for (int writer = firstWriter; writer < endWriter; writer++) {
            long bytes = even || !collects ? own : counts[writer] * element;
            if (writer != rank && bytes > 0) {
                long block = rings.address(writer) + payload + (deals ? piece * SlotPlan.laneOf(writer, rank) : 0);
                if (op == null) {
                    toSelf.copy(Memory.ANYWHERE, block, result, resultAt, bytes);
                } else {
                    reduction.setOperand(writer, block);
                }
                received += bytes;
            }
            resultAt += bytes;
        }
        if (op != null && usesOwnInput && own > 0) {
            reduction.combineWhole(operation, op, type, longest, input, deals ? ownAt : 0, result);
        }
        if (!eager) {
            rings.consumeQuietly(step);
        }
        steps.endCall(1, eager);
        history.addCompleted(signature, count);
        tally.addCall(!writes ? 0 : deals ? input.bytes() - own : own * (toRoot ? 1 : size - 1), received);
        return true;
    }

    /** Writes each other member's block to its lane. */
    private void deal(Memory input, long slot, long piece, long longest, long[] counts, int element) {
        long from = 0;
        for (int reader = 0; reader < size; reader++) {
            long bytes = counts.length == 0 ? longest : counts[reader] * element;
            if (reader != rank && bytes > 0) {
                toPeers.copy(input, from, Memory.ANYWHERE, slot + piece * SlotPlan.laneOf(rank, reader), bytes);
            }
            from += bytes;
        }
    }
}
