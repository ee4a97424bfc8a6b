package io.p2pcomm.internal.transport.shm;

import io.p2pcomm.internal.transport.Frame;

/**
 * The first block of a rank's shared heap, through which it sends to every peer on its host.
 *
 * <pre>
 * hub      | id | sleeping | slot 0 | slot 1 | ... | channel 0 | channel 1 | ...
 * channel  | consumed | severed | cell 0 | cell 1 | ...
 * cell     | frame header | small payload |
 * </pre>
 *
 * A channel is a ring of cells to one peer. A larger payload goes in a slot, which the cell names; slots serve all
 * channels, so bytes for several peers are written once and the hub hardly grows with their number. The upper half of a
 * cell's first word holds its slot (8 bits) and its number in the ring's life (24 bits), and is written last: a small
 * message and its flag cross between cores as one cache line. Each control word has a pair of lines to itself.
 */
public record HubLayout(int channels, int cells, int slots, int slotBytes) {
    static final int ID = 0;
    static final int SLEEPING = 128;
    static final int CONSUMED = 0;
    static final int SEVERED = 128;

    static final int INLINE_BYTES = 2048;
    static final int NO_SLOT = 0xff;
    static final int SLOT_SHIFT = 32;
    static final int NUMBER_SHIFT = 40;

    /** How many slots one channel may hold, so that a stalled peer leaves some for the others. */
    static final int SLOTS_PER_CHANNEL = 8;

    private static final int SLOTS_START = 4096;
    private static final int CELLS_START = 256;
    private static final int CELL_BYTES = Math.ceilDiv(Frame.HEADER_BYTES + INLINE_BYTES, 128) * 128;
    private static final int MIN_SLOT_BYTES = 8 << 10;

    public HubLayout {
        if (channels < 1
                || channels > 1024
                || cells > 64
                || Integer.bitCount(cells) != 1
                || cells < 0
                || slots < 1
                || slots >= NO_SLOT
                || slotBytes < MIN_SLOT_BYTES
                || slotBytes > Frame.MAX_PAYLOAD) {
            throw new IllegalArgumentException("impossible shared-memory layout");
        }
    }

    /** The layout for a host with this many ranks, when memory is not short. */
    static HubLayout preferred(int localRanks) {
        int slots = SLOTS_PER_CHANNEL * Math.min(localRanks - 1, 4);
        return new HubLayout(localRanks, localRanks <= 32 ? 64 : 16, slots, 128 << 10);
    }

    boolean canShrink() {
        return slotBytes > MIN_SLOT_BYTES;
    }

    HubLayout halved() {
        return new HubLayout(channels, Math.max(4, cells / 2), slots, slotBytes / 2);
    }

    long bytes() {
        return channel(channels);
    }

    long slot(int index) {
        return SLOTS_START + (long) index * slotBytes;
    }

    long channel(int index) {
        return slot(slots) + index * (CELLS_START + (long) cells * CELL_BYTES);
    }

    /** Where in its channel the cell with this number lies. */
    long cell(long number) {
        return CELLS_START + (number & (cells - 1)) * CELL_BYTES;
    }
}
