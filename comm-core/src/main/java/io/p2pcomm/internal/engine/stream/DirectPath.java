package io.p2pcomm.internal.engine.stream;

import io.p2pcomm.Algorithm;
import io.p2pcomm.internal.device.Flag;
import io.p2pcomm.internal.device.StreamWork;
import io.p2pcomm.internal.device.StreamWork.DeviceCopy;
import io.p2pcomm.internal.memory.Buffer;
import io.p2pcomm.internal.memory.DeviceMemory;
import io.p2pcomm.internal.reduce.BuiltInOp;
import io.p2pcomm.internal.schedule.Operation;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.function.IntFunction;

/**
 * Takes a call from device to device on one host, with no thread in between. Each rank copies a piece into a slot of its
 * own, which its peers have mapped; the streams meet; and each copies or reduces what it needs from the peers' slots.
 *
 * <p>Pieces alternate between two slots. A slot is written again only after the next piece's meeting, which a peer comes to
 * after it has read this one. So nobody has to say that it has finished reading.
 */
final class DirectPath implements StreamPath {
    private static final int SLOTS = 2;

    /** Keeps each block of a slot aligned for a device's widest loads. */
    private static final long ALIGNMENT_BYTES = 256;

    private final List<DeviceMemory> slotsByRank;
    private final long slotBytes;

    /** For each rank, how many meetings its stream has come to. All ranks share these. */
    private final List<Flag> arrivals;

    private final int rank;
    private final int size;

    /** Only callers' threads change these. */
    private int queuedPieces;

    private volatile int queuedMeetings;

    /** @param bytes how much of each rank's memory is used */
    DirectPath(List<DeviceMemory> slotsByRank, long bytes, List<Flag> arrivals, int rank) {
        this.slotsByRank = slotsByRank;
        this.slotBytes = bytes / SLOTS;
        this.arrivals = arrivals;
        this.rank = rank;
        this.size = slotsByRank.size();
    }

    /** Whether it gives this algorithm's bits: each rank reduces one block, starting with its own and going down the ring. */
    static boolean reducesLike(Algorithm algorithm) {
        return algorithm == Algorithm.REDUCE_SCATTER_PAIRWISE
                || algorithm == Algorithm.ALLREDUCE_REDUCE_SCATTER_ALLGATHER;
    }

    @Override
    public long segmentBytes(Operation operation, int blocks) {
        return operation == Operation.ALLGATHER ? slotBytes : (slotBytes / blocks) & -ALIGNMENT_BYTES;
    }

    @Override
    public void queue(StreamCall call, StreamWork work) {
        for (long index = 0; index < call.pieces.count(); index++) {
            Piece piece = new Piece(call, work, index, Math.floorMod(queuedPieces++, SLOTS));
            switch (call.operation) {
                case ALLGATHER -> piece.allgather();
                case ALLTOALL -> piece.alltoall();
                case REDUCE_SCATTER -> piece.reduceScatter();
                case ALLREDUCE -> piece.allreduce();
                default -> piece.broadcast();
            }
        }
    }

    @Override
    public void releaseWaits() {
        for (int distance = 1; distance < size; distance++) {
            arrivals.get(below(distance)).releaseWaitsNear(queuedMeetings);
        }
    }

    /** Each rank starts with another peer, so that no link has all of them at once. */
    private int below(int distance) {
        return Math.floorMod(rank - distance, size);
    }

    private final class Piece {
        private final StreamCall call;
        private final StreamWork work;
        private final long index;
        private final int slot;

        Piece(StreamCall call, StreamWork work, long index, int slot) {
            this.call = call;
            this.work = work;
            this.index = index;
            this.slot = slot;
        }

        void broadcast() {
            if (rank == call.root) {
                work.copy(input(0), inSlot(rank, 0));
            }
            meet();
            if (rank != call.root) {
                work.copy(inSlot(call.root, 0), output(0));
            }
        }

        void allgather() {
            Buffer own = call.pieces.ofShare(call.send, index);
            work.copy(own, inSlot(rank, 0));
            meet();
            copyAll(!call.inPlace, owner -> new DeviceCopy(owner == rank ? own : inSlot(owner, 0), output(owner)));
        }

        void alltoall() {
            offerBlocks(false);
            meet();
            copyAll(true, owner -> new DeviceCopy(owner == rank ? input(rank) : inSlot(owner, rank), output(owner)));
        }

        void reduceScatter() {
            Buffer share = call.pieces.ofShare(call.recv, index);
            boolean straight = work.reducesIn(share);
            reduceOwnBlock(straight ? share : inSlot(rank, rank));
            if (!straight) {
                work.copy(inSlot(rank, rank), share);
            }
        }

        void allreduce() {
            reduceOwnBlock(inSlot(rank, rank));
            meet();
            copyAll(true, owner -> new DeviceCopy(inSlot(owner, owner), output(owner)));
        }

        private void reduceOwnBlock(Buffer into) {
            boolean straight = work.reducesIn(input(rank));
            offerBlocks(!straight);
            meet();
            List<Buffer> operands = new ArrayList<>(List.of(straight ? input(rank) : inSlot(rank, rank)));
            for (int distance = 1; distance < size; distance++) {
                operands.add(inSlot(below(distance), rank));
            }
            BuiltInOp op = Objects.requireNonNull(call.op);
            work.reduce(op, operands, into);
        }

        private void offerBlocks(boolean ownToo) {
            copyAll(ownToo, block -> new DeviceCopy(input(block), inSlot(rank, block)));
        }

        /**
         * Does one copy for each peer, and perhaps for this rank. The pieces of a long call go one copy at a time, by the copy
         * engines: the driver calls matter little there, and the multiprocessors stay free for the application.
         */
        private void copyAll(boolean ownToo, IntFunction<DeviceCopy> ofRank) {
            List<DeviceCopy> copies = new ArrayList<>(size);
            for (int distance = ownToo ? 0 : 1; distance < size; distance++) {
                copies.add(ofRank.apply(below(distance)));
            }
            if (call.pieces.count() == 1) {
                work.copyTogether(copies);
            } else {
                copies.forEach(copy -> work.copy(copy.from(), copy.to()));
            }
        }

        @SuppressWarnings("NonAtomicVolatileUpdate") // One thread at a time writes it.
        private void meet() {
            work.set(arrivals.get(rank), ++queuedMeetings);
            for (int distance = 1; distance < size; distance++) {
                work.await(arrivals.get(below(distance)), queuedMeetings);
            }
        }

        private Buffer input(int block) {
            return call.pieces.of(call.send, index, block);
        }

        private Buffer output(int block) {
            return call.pieces.of(call.recv, index, block);
        }

        private Buffer inSlot(int owner, int block) {
            long offset = slot * slotBytes + block * segmentBytes(call.operation, call.pieces.blocks());
            return Buffer.wrap(slotsByRank.get(owner), call.type)
                    .slice(offset / call.type.byteSize(), call.pieces.length(index, block));
        }
    }
}
