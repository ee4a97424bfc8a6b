package io.p2pcomm.internal.message;

import io.p2pcomm.internal.device.Accelerator;
import io.p2pcomm.internal.memory.Memory;
import io.p2pcomm.internal.memory.Pending;
import io.p2pcomm.internal.transport.Frame;
import java.util.ArrayDeque;

/**
 * Moves an accepted send off the device through a pool's chunks: later ones are being filled while earlier ones travel.
 * A chunk travels as DATA frames or, if the peer can map the pool, is lent as a PIECE.
 */
final class DeviceFeed {
    private static final int MAX_CHUNKS = 4;

    private final Accelerator accelerator;
    private final Send send;
    private final Peer peer;
    private final StagingPool pool;
    private final long region;
    private final ArrayDeque<Chunk> filling = new ArrayDeque<>();
    private final ArrayDeque<Chunk> travelling = new ArrayDeque<>();
    private long staged;

    /** The region is the pool's, or {@code NO_LOAN}. */
    DeviceFeed(Accelerator accelerator, Send send, Peer peer, StagingPool pool, long region) {
        this.accelerator = accelerator;
        this.send = send;
        this.peer = peer;
        this.pool = pool;
        this.region = region;
    }

    boolean lends() {
        return region != Wire.NO_LOAN;
    }

    /** Returns whether anything moved. */
    boolean pump() {
        while (!lends() && !travelling.isEmpty() && peer.link.passed(travelling.element().mark)) {
            pool.giveBack(travelling.remove().memory);
        }
        boolean moved = fillNext();
        Chunk chunk = filling.peek();
        if (chunk == null || !chunk.copy.isDone()) {
            return moved;
        }
        if (lends()) {
            Frame header = peer.frames.header().set(Wire.PIECE, Wire.WORDS_BYTES, 0, send.peerId, 0, chunk.start);
            long offset = chunk.memory.address() - pool.memory().address();
            peer.frames.sendWords(header, 0, chunk.end - chunk.start, region, offset);
            send.sent = chunk.end;
        } else if (!peer.outbound.writeData(send, chunk.memory, send.sent - chunk.start, chunk.end)) {
            return moved;
        }
        if (send.sent == chunk.end) {
            chunk.mark = peer.link.mark();
            travelling.add(filling.remove());
        }
        return true;
    }

    private boolean fillNext() {
        boolean wanted = staged < send.bytes && filling.size() + travelling.size() < MAX_CHUNKS;
        Memory memory = wanted ? pool.take() : null;
        if (memory == null) {
            return false;
        }
        long bytes = Math.min(memory.bytes(), send.bytes - staged);
        Pending copy = accelerator.copy(send.memory, send.offset + staged, memory, 0, bytes);
        filling.add(new Chunk(memory, staged, staged + bytes, copy));
        staged += bytes;
        return true;
    }

    /** The peer has copied the oldest piece. */
    void onTaken() {
        if (travelling.isEmpty()) {
            throw new ProtocolException("took a piece that was not lent");
        }
        pool.giveBack(travelling.remove().memory);
    }

    /** Waits until the device no longer reads the send's memory, and returns the chunks. */
    void close() {
        travelling.forEach(chunk -> pool.giveBack(chunk.memory));
        for (Chunk chunk : filling) {
            pool.giveBack(chunk.memory);
            chunk.copy.settle();
        }
    }

    private static final class Chunk {
        final Memory memory;
        final long start;
        final long end;
        final Pending copy;
        long mark;

        Chunk(Memory memory, long start, long end, Pending copy) {
            this.memory = memory;
            this.start = start;
            this.end = end;
            this.copy = copy;
        }
    }
}
