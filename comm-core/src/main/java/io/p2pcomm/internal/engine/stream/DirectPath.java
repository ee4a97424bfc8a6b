package io.p2pcomm.internal.engine.stream;

import io.p2pcomm.Algorithm;
import io.p2pcomm.internal.device.Flag;
import io.p2pcomm.internal.device.StreamWork;
import io.p2pcomm.internal.memory.Buffer;
import io.p2pcomm.internal.memory.DeviceMemory;
import io.p2pcomm.internal.reduce.BuiltInOp;
import io.p2pcomm.internal.schedule.Operation;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.function.IntConsumer;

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

    static int divisor(BuiltInOp op, int ranks) {
        return op == BuiltInOp.AVG ? ranks : StreamWork.UNDIVIDED;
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
            meet(peer -> {
                if (peer == call.root) {
                    work.copy(inSlot(peer, 0), output(0));
                }
            });
        }

        void allgather() {
            Buffer own = call.pieces.ofShare(call.send, index);
            work.copy(own, inSlot(rank, 0));
            arrive();
            if (!call.inPlace) {
                work.copy(own, output(rank));
            }
            awaitPeers(peer -> work.copy(inSlot(peer, 0), output(peer)));
        }

        void alltoall() {
            offerPeersBlocks();
            arrive();
            work.copy(input(rank), output(rank));
            awaitPeers(peer -> work.copy(inSlot(peer, rank), output(peer)));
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
            arrive();
            work.copy(inSlot(rank, rank), output(rank));
            awaitPeers(peer -> work.copy(inSlot(peer, peer), output(peer)));
        }

        private void reduceOwnBlock(Buffer into) {
            offerPeersBlocks();
            Buffer own = input(rank);
            if (!work.reducesIn(own)) {
                work.copy(own, inSlot(rank, rank));
                own = inSlot(rank, rank);
            }
            List<Buffer> operands = new ArrayList<>(List.of(own));
            meet(peer -> operands.add(inSlot(peer, rank)));
            BuiltInOp op = Objects.requireNonNull(call.op);
            work.reduce(op, operands, into, divisor(op, size));
        }

        private void offerPeersBlocks() {
            for (int distance = 1; distance < size; distance++) {
                work.copy(input(below(distance)), inSlot(rank, below(distance)));
            }
        }

        private void meet(IntConsumer afterPeer) {
            arrive();
            awaitPeers(afterPeer);
        }

        @SuppressWarnings("NonAtomicVolatileUpdate") // One thread at a time writes it.
        private void arrive() {
            work.set(arrivals.get(rank), ++queuedMeetings);
        }

        private void awaitPeers(IntConsumer afterPeer) {
            for (int distance = 1; distance < size; distance++) {
                work.await(arrivals.get(below(distance)), queuedMeetings);
                afterPeer.accept(below(distance));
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
