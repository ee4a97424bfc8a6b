package io.p2pcomm.internal.transport.fabric;

import io.p2pcomm.internal.transport.Frame;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.ArrayDeque;

/** The native memory behind one rank's fabric links. Its sizes shrink as the world grows, and are the same on every rank. */
final class FabricMemory implements AutoCloseable {
    private static final int LINE_BYTES = 64;

    /** The longest payload that travels in one message with its header, and is copied on both sides. */
    final int shortBytes;

    final int longBytes;

    /** The room that the longest of those messages takes. */
    final int messageBytes;

    final int ringBytes;
    final int slots;

    /** A ring for each peer, in which messages wait until they are acknowledged. */
    final MemorySegment rings;

    private final Arena arena = Arena.ofShared();
    private final long firstSlot;
    private final ArrayDeque<Long> spareSlabs = new ArrayDeque<>();

    FabricMemory(int ranks, int peers) {
        shortBytes = Math.clamp(Integer.highestOneBit((4 << 20) / ranks), 16 << 10, 128 << 10);
        longBytes = Math.clamp(Integer.highestOneBit((16 << 20) / ranks), 64 << 10, Frame.MAX_PAYLOAD);
        messageBytes = roomFor(shortBytes);
        ringBytes = 4 * messageBytes;
        slots = (2 << 20) / shortBytes;
        rings = arena.allocate((long) peers * ringBytes, LINE_BYTES);
        firstSlot = arena.allocate((long) slots * messageBytes, LINE_BYTES).address();
    }

    /** How much of a ring a frame with this length of payload takes. */
    int roomFor(int length) {
        return Math.ceilDiv(FabricHeader.BYTES + (length > shortBytes ? 0 : length), LINE_BYTES) * LINE_BYTES;
    }

    long slot(int index) {
        return firstSlot + (long) index * messageBytes;
    }

    /** Lends room for a long payload that cannot go straight from or to its buffer. */
    long borrow() {
        return spareSlabs.isEmpty() ? arena.allocate(longBytes, LINE_BYTES).address() : spareSlabs.pop();
    }

    /** Takes back a slab, if there is one, and returns zero. */
    long giveBack(long slab) {
        if (slab != 0) {
            spareSlabs.push(slab);
        }
        return 0;
    }

    @Override
    public void close() {
        arena.close();
    }
}
