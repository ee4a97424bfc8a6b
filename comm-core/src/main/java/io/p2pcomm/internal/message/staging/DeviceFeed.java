package io.p2pcomm.internal.message.staging;

import io.p2pcomm.internal.device.DeviceQueue;
import io.p2pcomm.internal.memory.Memory;
import io.p2pcomm.internal.memory.Pending;
import io.p2pcomm.internal.message.wire.FrameQueue;
import io.p2pcomm.internal.message.wire.ProtocolException;
import io.p2pcomm.internal.message.wire.Wire;
import io.p2pcomm.internal.transport.Frame;
import io.p2pcomm.internal.transport.Link;
import java.util.ArrayDeque;

/**
 * Moves an accepted send off the device through a pool's chunks: later ones are being filled while earlier ones travel.
 * A chunk travels as DATA frames or, if the peer can map the pool, is lent as a PIECE.
 */
public final class DeviceFeed {
    private static final int MAX_CHUNKS = 4;

    /** A kernel uses loads of this size only if its operands lie alike within them. */
    private static final int WIDE_LOAD_BYTES = 16;

    /** See {@link FrameQueue#tryWriteData}. */
    @FunctionalInterface
    public interface DataWriter {
        int tryWrite(long messageOffset, long remaining, Memory source, long sourceOffset);
    }

    private final DeviceQueue queue;
    private final Link link;
    private final FrameQueue frames;
    private final Memory message;
    private final long receiverId;
    private final StagingPool pool;
    private final long region;
    private final ArrayDeque<Chunk> filling = new ArrayDeque<>();
    private final ArrayDeque<Chunk> travelling = new ArrayDeque<>();
    private long staged;
    private long sent;

    /** The region is the one under which the peer knows the pool, or {@code NO_LOAN}. */
    DeviceFeed(
            DeviceQueue queue,
            Link link,
            FrameQueue frames,
            Memory message,
            long receiverId,
            StagingPool pool,
            long region) {
        this.queue = queue;
        this.link = link;
        this.frames = frames;
        this.message = message;
        this.receiverId = receiverId;
        this.pool = pool;
        this.region = region;
    }

    /** Whether the chunks are lent, so that the send ends only when the peer has taken them all. */
    public boolean lends() {
        return region != Wire.NO_LOAN;
    }

    /** How many bytes of the message have been written or lent. */
    public long sent() {
        return sent;
    }

    /**
     * Starts filling one chunk and sends from another, where it can. Returns whether anything moved.
     *
     * @param data writes the message's DATA frames
     */
    public boolean pump(DataWriter data) {
        while (!lends() && !travelling.isEmpty() && link.passed(travelling.element().mark)) {
            pool.giveBack(travelling.remove().memory);
        }
        boolean moved = fillNext();
        Chunk chunk = filling.peek();
        if (chunk == null || !chunk.copy.isDone()) {
            return moved;
        }
        if (lends()) {
            Frame header = frames.header().set(Wire.PIECE, 0, 0, receiverId, 0, chunk.start);
            long offset = chunk.memory.address() + skew() - pool.memory().address();
            frames.sendLoan(header, 0, chunk.end - chunk.start, region, offset);
            sent = chunk.end;
        } else {
            int written = data.tryWrite(sent, chunk.end - sent, chunk.memory, skew() + sent - chunk.start);
            if (written == FrameQueue.NO_ROOM) {
                return moved;
            }
            sent += written;
        }
        if (sent == chunk.end) {
            chunk.mark = link.mark();
            travelling.add(filling.remove());
        }
        return true;
    }

    private boolean fillNext() {
        boolean wanted = staged < message.bytes() && filling.size() + travelling.size() < MAX_CHUNKS;
        Memory memory = wanted ? pool.take() : null;
        if (memory == null) {
            return false;
        }
        long bytes = Math.min(memory.bytes() - (skew() == 0 ? 0 : WIDE_LOAD_BYTES), message.bytes() - staged);
        Pending copy = queue.copy(message, staged, memory, skew(), bytes);
        filling.add(new Chunk(memory, staged, staged + bytes, copy));
        staged += bytes;
        return true;
    }

    /** Where the data begins in a chunk: in a relay, so that it lies as the peer's operand probably does. */
    private long skew() {
        return pool.memory().isDevice() ? message.address() % WIDE_LOAD_BYTES : 0;
    }

    /** The peer has copied the oldest piece. */
    public void onTaken() {
        if (travelling.isEmpty()) {
            throw new ProtocolException("took a piece that was not lent");
        }
        pool.giveBack(travelling.remove().memory);
    }

    /** Waits until the device no longer reads the send's memory, and returns the chunks. */
    public void close() {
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
