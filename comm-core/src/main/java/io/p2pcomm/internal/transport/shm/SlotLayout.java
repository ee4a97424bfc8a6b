package io.p2pcomm.internal.transport.shm;

/**
 * The ring of slots that one rank has for one communicator. Only that rank writes it, and all members read it.
 *
 * <pre>
 * ring | consumed | withdrawn | cell 0 ... cell 15 | buffer 0 ... buffer 7
 * cell | step and kind | signature | count | sequence | short payload
 * </pre>
 *
 * Step s uses cell s mod 16 and, if its payload is too long for the cell, buffer s mod 8. A payload of up to 32 bytes
 * shares a cache line with the header. Each control word has a pair of lines to itself.
 */
public final class SlotLayout {
    /** Every member reads a line of every other member's in each call, so a larger group does better by messages. */
    public static final int MAX_MEMBERS = 64;

    /** The longest payload that lies in its cell. */
    public static final int CELL_PAYLOAD_BYTES = 4096;

    static final int CELLS = 16;
    static final int BUFFERS = 8;

    static final int CONSUMED = 0;
    static final int WITHDRAWN = 128;

    static final int SIGNATURE = 8;
    static final int COUNT = 16;
    static final int SEQUENCE = 24;

    private static final int HEADER_BYTES = 32;
    public static final int LINE_BYTES = 64;
    private static final int CELLS_START = 256;
    private static final int CELL_BYTES = CELL_PAYLOAD_BYTES + 128;
    private static final int BUFFERS_START = CELLS_START + CELLS * CELL_BYTES;

    /** Keeps the starts of the buffers in different sets of the caches. */
    private static final int BUFFER_SKEW = 4096 + 128;

    private SlotLayout() {}

    /** A buffer grows with the group, since in some operations it holds a piece for each member. */
    public static int bufferBytes(int members) {
        return Math.min(members, 4) * (64 << 10);
    }

    static long ringBytes(int members) {
        return BUFFERS_START + (long) BUFFERS * (bufferBytes(members) + BUFFER_SKEW);
    }

    static long cell(long step) {
        return CELLS_START + (step & (CELLS - 1)) * CELL_BYTES;
    }

    /** Where in the ring a step's payload of this length lies. */
    public static long payload(long step, long bytes, int members) {
        if (bytes > CELL_PAYLOAD_BYTES) {
            return BUFFERS_START + (step & (BUFFERS - 1)) * (bufferBytes(members) + BUFFER_SKEW);
        }
        return cell(step) + (bytes <= LINE_BYTES - HEADER_BYTES ? HEADER_BYTES : LINE_BYTES);
    }
}
