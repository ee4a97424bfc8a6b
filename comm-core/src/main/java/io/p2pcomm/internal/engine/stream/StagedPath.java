package io.p2pcomm.internal.engine.stream;

import io.p2pcomm.DataType;
import io.p2pcomm.internal.device.Flag;
import io.p2pcomm.internal.device.StreamWork;
import io.p2pcomm.internal.engine.call.Collective;
import io.p2pcomm.internal.memory.Buffer;
import io.p2pcomm.internal.schedule.Operation;
import java.lang.foreign.MemorySegment;

/**
 * Takes a call through pinned memory a piece at a time, so it works over any link. The stream downloads a piece into a slot;
 * the engine runs an ordinary host collective on it, in place; the stream uploads it. With two slots, the engine has one
 * piece while the stream has the other.
 */
final class StagedPath implements StreamPath {
    private static final int SLOTS = 2;
    private static final long SLOT_BYTES = 8 << 20;
    static final long BYTES = SLOTS * SLOT_BYTES;

    private final MemorySegment slots;
    private final int rank;

    /** How many pieces the stream has downloaded. */
    private final Flag filled;

    /** How many pieces the engine has finished with. */
    private final Flag exchanged;

    /** The next value of {@link #exchanged}, less one. Changed under the rank's lock. */
    private volatile int exchangedPieces;

    /** Only callers' threads use this. */
    private int queuedPieces;

    StagedPath(MemorySegment slots, Flag filled, Flag exchanged, int rank) {
        this.slots = slots;
        this.filled = filled;
        this.exchanged = exchanged;
        this.rank = rank;
    }

    @Override
    public long segmentBytes(Operation operation, int blocks) {
        return (operation == Operation.ALLTOALL ? SLOT_BYTES / 2 : SLOT_BYTES) / blocks;
    }

    @Override
    public void queue(StreamCall call, StreamWork work) {
        int first = queuedPieces;
        queuedPieces += (int) call.pieces.count();
        for (long piece = 0; piece <= call.pieces.count(); piece++) {
            int number = first + (int) piece;
            if (piece < call.pieces.count()) {
                download(call, piece, slot(number, call.type), work);
                work.set(filled, number + 1);
            }
            if (piece > 0) {
                work.await(exchanged, number);
                upload(call, piece - 1, slot(number - 1, call.type), work);
            }
        }
    }

    private void download(StreamCall call, long piece, Buffer slot, StreamWork work) {
        if (call.operation == Operation.ALLGATHER) {
            work.copy(call.pieces.ofShare(call.send, piece), ownShare(call, piece, slot));
        } else if (call.operation != Operation.BROADCAST || call.root == rank) {
            call.pieces.pack(work, call.send, piece, slot);
        }
    }

    private void upload(StreamCall call, long piece, Buffer slot, StreamWork work) {
        if (call.operation == Operation.REDUCE_SCATTER) {
            work.copy(ownShare(call, piece, slot), call.pieces.ofShare(call.recv, piece));
        } else if (call.operation == Operation.ALLTOALL) {
            call.pieces.unpack(work, secondHalf(call, piece, slot), piece, call.recv);
        } else if (call.operation != Operation.BROADCAST || call.root != rank) {
            call.pieces.unpack(work, slot, piece, call.recv);
        }
    }

    /** Whether the stream has downloaded the next piece. This and the next two need the rank's lock. */
    boolean isFilled() {
        return filled.hasReached(exchangedPieces + 1);
    }

    /** The host collective for the next piece. */
    Collective exchange(StreamCall call, long piece) {
        Buffer slot = slot(exchangedPieces, call.type);
        Buffer all = slot.slice(0, call.pieces.length(piece));
        long share = call.pieces.length(piece, 0);
        Collective whole = call.collective;
        return switch (call.operation) {
            case ALLGATHER ->
                whole.standIn(share, ownShare(call, piece, slot), all).inPlace(true);
            case REDUCE_SCATTER ->
                whole.standIn(share, all, ownShare(call, piece, slot))
                        .inPlace(true)
                        .pieceOf(whole.count());
            case ALLREDUCE -> whole.standIn(all.count(), all, all).inPlace(true).pieceOf(whole.count());
            case ALLTOALL -> whole.standIn(share, all, secondHalf(call, piece, slot));
            default -> whole.standIn(share, null, all);
        };
    }

    @SuppressWarnings("NonAtomicVolatileUpdate") // Only the lock's holder writes it.
    void onExchanged() {
        exchanged.set(++exchangedPieces);
    }

    @Override
    public void releaseWaits() {
        exchanged.releaseWaitsNear(exchangedPieces);
    }

    private Buffer slot(int piece, DataType type) {
        return Buffer.wrap(slots.asSlice(Math.floorMod(piece, SLOTS) * SLOT_BYTES, SLOT_BYTES), type);
    }

    private Buffer ownShare(StreamCall call, long piece, Buffer slot) {
        long share = call.pieces.length(piece, 0);
        return slot.slice(rank * share, share);
    }

    private static Buffer secondHalf(StreamCall call, long piece, Buffer slot) {
        return slot.slice(slot.count() / 2, call.pieces.length(piece));
    }
}
