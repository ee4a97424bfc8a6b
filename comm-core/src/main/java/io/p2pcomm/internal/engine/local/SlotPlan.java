package io.p2pcomm.internal.engine.local;

import io.p2pcomm.internal.engine.call.Collective;
import io.p2pcomm.internal.memory.Buffer;
import io.p2pcomm.internal.memory.Memory;
import io.p2pcomm.internal.reduce.CustomOp;
import io.p2pcomm.internal.schedule.Operation;
import io.p2pcomm.internal.transport.shm.SlotLayout;
import org.jspecify.annotations.Nullable;

/**
 * Who writes and reads what in a collective on slots. It is filled in anew for each call, and allocates nothing.
 *
 * <p>A call is a series of steps, each of which moves the next piece of every block. A writer's input is either one block
 * that all its readers take, or is dealt: it has a block for each member, and the slot a lane for each. A long allreduce
 * is parted: each member reduces the block that it is dealt, and posts the result in a last lane some steps later.
 *
 * <pre>
 * input   | block 0 | block 1 (own) | block 2 |
 * slot    | piece of 0 | piece of 2 | piece of the result of 1, if parted |
 * </pre>
 *
 * All lengths are in bytes.
 */
final class SlotPlan {
    /** How many steps a member may post beyond the last one that it has read. */
    static final int AHEAD = 4;

    /** From this length on, three or more members save time by reducing one part each, though it takes two rounds. */
    static final long PARTED_BYTES = 16 << 10;

    /** The same on a crowded host, where a round costs a change of thread. From here on, an element's part decides its bits. */
    private static final long CROWDED_PARTED_BYTES = 64 << 10;

    /** A shorter piece would let a reader start earlier, but each step's copy has a fixed cost that outweighs that. */
    private static final long PIECE_BYTES = 64 << 10;

    /** Up to this many members, one of them may as well reduce all operands by itself. */
    private static final int FEW_MEMBERS = 4;

    private static final long NOT_KEPT = -1;

    private final int rank;
    private final int size;
    private final boolean crowded;

    /** What the plan was last filled in for, since a call is often like the one before it. */
    private long plannedSignature;

    private long plannedBytes = NOT_KEPT;
    private Operation plannedOperation = Operation.BARRIER;

    /** Where each member's block begins in a dealt input, and where the last ends. */
    final long[] inputStarts;

    /** The same in a result that has a block from each member. */
    final long[] resultStarts;

    boolean writes;
    boolean dealt;
    boolean parted;
    boolean reduces;

    /** Whether the result has a block from each member. */
    boolean collects;
    /** Whether this rank copies a block of its input to its own result, unless it works in place. */
    boolean keepsOwn;
    /** This rank reads the members from the first up to the end, but for itself. */
    int firstWriter;

    int endWriter;

    /** Whether a member may finish before those that it does not read have arrived. */
    boolean eager;

    /** The longest block. In an alltoallv it is only this rank's longest until the members have said theirs. */
    long longest;

    long piece;
    long payloadBytes;
    long steps;

    /** How many steps after its operands a parted result is posted. */
    int lag;

    long bytesSent;
    long bytesReceived;

    /** @param crowded whether any host of the job has more ranks than cores, which all members know alike */
    SlotPlan(int rank, int size, boolean crowded) {
        this.rank = rank;
        this.size = size;
        this.crowded = crowded;
        this.inputStarts = new long[size + 1];
        this.resultStarts = new long[size + 1];
    }

    /** The buffer that this rank's data comes from, if it writes. */
    static Memory input(Collective call) {
        return memoryOf(call.operation() == Operation.BROADCAST ? call.receiveBuffer() : call.sendBuffer());
    }

    static Memory memoryOf(@Nullable Buffer buffer) {
        return buffer == null ? Memory.EMPTY : buffer.memory();
    }

    /** Whether slots suit a call. This depends only on what all members agree on. */
    private boolean suits(Collective call) {
        if (call.reduceOp() instanceof CustomOp && elementBytes(call) > laneRoom(size)) {
            return false;
        }
        return switch (call.operation()) {
            case REDUCE, PREFIX_SUM, EXCLUSIVE_PREFIX_SUM ->
                size <= FEW_MEMBERS || call.count() * call.type().byteSize() < PARTED_BYTES;
            default -> true;
        };
    }

    /** Whether a call has a root and fits a cell. Nobody waits to hear that a member declines such a call, so none may. */
    static boolean isEager(Collective call, int size) {
        long bytes = call.count() * call.type().byteSize();
        Operation operation = call.operation();
        return (operation.isFromRoot() || operation.isToRoot())
                && bytes * (operation.deals() ? size - 1 : 1) <= SlotLayout.CELL_PAYLOAD_BYTES
                && call.recvCounts().length == 0
                && !(call.reduceOp() instanceof CustomOp);
    }

    /** Returns false if the call has to go by messages. */
    boolean prepare(Collective call) {
        long bytes = call.count() * call.type().byteSize();
        if (call.signature() == plannedSignature
                && bytes == plannedBytes
                && call.operation() == plannedOperation
                && call.wholeCount() == call.count()) {
            return true;
        }
        plannedBytes = NOT_KEPT;
        if (!suits(call)) {
            return false;
        }
        fillIn(call, bytes);
        if (call.recvCounts().length == 0
                && call.wholeCount() == call.count()
                && !(call.reduceOp() instanceof CustomOp)) {
            plannedSignature = call.signature();
            plannedBytes = bytes;
            // Storing a reference costs a garbage collector's barrier.
            if (plannedOperation != call.operation()) {
                plannedOperation = call.operation();
            }
        }
        return true;
    }

    private void fillIn(Collective call, long bytes) {
        Operation operation = call.operation();
        int root = call.root();
        boolean isRoot = root == rank;
        writes = true;
        dealt = false;
        parted = false;
        collects = false;
        reduces = call.reduceOp() != null;
        firstWriter = 0;
        endWriter = size;
        longest = bytes;
        int readers = size - 1;
        switch (operation) {
            case BARRIER -> longest = 0;
            case ALLGATHER, ALLGATHERV, FENCE -> collect(call);
            case ALLTOALL, ALLTOALLV -> {
                collect(call);
                deal(call);
            }
            case REDUCE_SCATTER -> deal(call);
            case ALLREDUCE -> {
                if (size > 2
                        && call.wholeCount() * call.type().byteSize()
                                >= (crowded ? CROWDED_PARTED_BYTES : PARTED_BYTES)) {
                    part(call);
                }
            }
            case BROADCAST, SCATTER -> {
                writes = isRoot;
                firstWriter = root;
                endWriter = root + 1;
                if (operation == Operation.SCATTER) {
                    deal(call);
                }
            }
            case GATHER, REDUCE -> {
                writes = !isRoot;
                endWriter = isRoot ? size : 0;
                readers = 1;
                if (operation == Operation.GATHER) {
                    collect(call);
                }
            }
            case PREFIX_SUM, EXCLUSIVE_PREFIX_SUM -> {
                readers = size - 1 - rank;
                writes = readers > 0;
                endWriter = operation == Operation.PREFIX_SUM ? rank + 1 : rank;
            }
        }
        eager = root >= 0 && isEager(call, size);
        keepsOwn = !reduces && reads(rank) && (collects || dealt);
        cutIntoPieces(call);
        count(call, readers);
    }

    private void collect(Collective call) {
        collects = true;
        longest = layOut(resultStarts, call.recvCounts(), call);
    }

    private void deal(Collective call) {
        dealt = true;
        longest = layOut(inputStarts, call.sendCounts(), call);
    }

    /** Returns the longest block. With no counts, each block has the call's. */
    private long layOut(long[] starts, long[] counts, Collective call) {
        long most = 0;
        for (int member = 0; member < size; member++) {
            long bytes = (counts.length == 0 ? call.count() : counts[member])
                    * call.type().byteSize();
            starts[member + 1] = starts[member] + bytes;
            most = Math.max(most, bytes);
        }
        return most;
    }

    /** The blocks are those of the schedules, since an element's block decides the order of its operands. */
    private void part(Collective call) {
        dealt = true;
        parted = true;
        long element = elementBytes(call);
        long elements = call.count() * call.type().byteSize() / element;
        for (int member = 1; member <= size; member++) {
            inputStarts[member] = elements * member / size * element;
        }
        longest = Math.ceilDiv(elements, size) * element;
    }

    private void cutIntoPieces(Collective call) {
        int lanes = parted ? size : dealt ? size - 1 : 1;
        boolean lengthsAgreed = call.operation() != Operation.ALLTOALLV;
        piece = wholePiece(longest, lanes);
        if (lengthsAgreed && fitsOneStep(piece, lanes, size)) {
            steps = 1;
        } else {
            long element = elementBytes(call);
            long wanted = Math.min(PIECE_BYTES, laneRoom(lanes));
            piece = Math.max(1, wanted / element) * element;
            steps = stepsFor(longest);
        }
        lag = parted ? (int) Math.min(steps, AHEAD) : 0;
        steps += lag;
        payloadBytes = piece * lanes;
    }

    /** The room that a block takes if it is not cut up. Outside a cell, each lane begins with a cache line. */
    static long wholePiece(long blockBytes, int lanes) {
        return blockBytes * lanes <= SlotLayout.CELL_PAYLOAD_BYTES
                ? blockBytes
                : (blockBytes + SlotLayout.LINE_BYTES - 1) & -SlotLayout.LINE_BYTES;
    }

    private static boolean fitsOneStep(long piece, int lanes, int size) {
        return piece < PIECE_BYTES && piece * lanes <= SlotLayout.bufferBytes(size);
    }

    /** Whether a call with a built-in operator or none is sure to be one step, given its {@link #wholePiece}. */
    static boolean isOneStep(Operation operation, long piece, int size) {
        // From that length a reduction may be parted, or go by a tree of messages.
        boolean mayBeSplit = size > 2 && (operation == Operation.ALLREDUCE || operation == Operation.REDUCE);
        return fitsOneStep(piece, operation.deals() ? size - 1 : 1, size) && !(mayBeSplit && piece >= PARTED_BYTES);
    }

    private long laneRoom(int lanes) {
        return SlotLayout.bufferBytes(size) / lanes & -SlotLayout.LINE_BYTES;
    }

    /** At least one, since members compare their calls even when those are empty. */
    long stepsFor(long blockBytes) {
        return Math.max(1, Math.ceilDiv(blockBytes, piece));
    }

    private static long elementBytes(Collective call) {
        return (long) call.type().byteSize() * (call.reduceOp() instanceof CustomOp custom ? custom.width() : 1);
    }

    private void count(Collective call, int readers) {
        long ownBlock = dealt ? inputBlock(rank) : 0;
        long input = input(call).bytes();
        long result = memoryOf(call.receiveBuffer()).bytes();
        int writers = endWriter - firstWriter - (reads(rank) ? 1 : 0);
        if (parted) {
            bytesSent = input - ownBlock + readers * ownBlock;
            bytesReceived = bytesSent;
        } else {
            bytesSent = !writes ? 0 : dealt ? input - ownBlock : readers * input;
            bytesReceived = writers == 0 ? 0 : collects ? result - resultBlock(rank) : writers * result;
        }
    }

    boolean reads(int member) {
        return member >= firstWriter && member < endWriter;
    }

    long inputBlock(int member) {
        return inputStarts[member + 1] - inputStarts[member];
    }

    long resultBlock(int member) {
        return resultStarts[member + 1] - resultStarts[member];
    }

    /** How much of a block of this length the piece at an offset has. */
    long pieceOf(long blockBytes, long at) {
        return Math.min(piece, blockBytes - at);
    }

    /** Where in a writer's slot the piece for a reader lies. The writer's own lane is the last. */
    long lane(int writer, int reader) {
        return !dealt ? 0 : piece * (reader == writer ? size - 1 : laneOf(writer, reader));
    }

    /** Lanes are in the readers' order, with none for the writer among them. */
    static int laneOf(int writer, int reader) {
        return reader < writer ? reader : reader - 1;
    }
}
