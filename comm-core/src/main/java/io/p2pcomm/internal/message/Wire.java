package io.p2pcomm.internal.message;

/**
 * The kinds of frame, and the limits on what a peer may send.
 *
 * <pre>
 * small, within credit   EAGER ->
 * streamed               OFFER ->   <- ACCEPT   DATA... ->
 * lent whole             OFFER ->   (receiver copies)   <- TAKEN   CONFIRM ->
 * lent in pieces         OFFER ->   <- ACCEPT   PIECE... ->   <- TAKEN...   CONFIRM ->
 * </pre>
 *
 * A receiver trusts what it copied from the sender's memory only after CONFIRM, which a sender that gave up, and may
 * have reused that memory, never sends. Frames about one transfer carry their reader's id for it as their tag.
 */
final class Wire {
    /** A whole message. */
    static final int EAGER = 1;
    /** A message's header. Words: the sender's id, the size, and a loan's region and offset. */
    static final int OFFER = 2;
    /** Signature: the receiver's id. Count: {@link #TO_DEVICE} and {@link #PROCESS_REFUSED}. */
    static final int ACCEPT = 3;
    /** Count: where in the message the payload belongs. */
    static final int DATA = 4;
    /** Count: where in the message the bytes belong. Words: unused, the size, the region and the offset. */
    static final int PIECE = 5;
    /** Signature: the receiver's id. Count: how many more bytes it has copied. */
    static final int TAKEN = 6;

    static final int CONFIRM = 7;
    /** Count: eager bytes that the peer may send again. */
    static final int CREDIT = 8;
    /** Tag: a region. Payload: its device handle; or none, with a heap offset as signature and a size as count. */
    static final int EXPORT = 9;
    /** Tag: a region that its owner wants back. */
    static final int RECALL = 10;
    /** Tag: a region that is no longer mapped. */
    static final int RETURNED = 11;
    /** Shows life, and wakes a sleeper. */
    static final int HEARTBEAT = 12;
    /** The last frame of a rank that ends in good order. */
    static final int GOODBYE = 13;
    /** This and higher kinds are the engine's. */
    static final int FIRST_NOTICE = 32;

    static final long TO_DEVICE = 1;
    static final long PROCESS_REFUSED = 2;

    static final int WORDS = 4;
    static final int WORDS_BYTES = WORDS * Long.BYTES;
    static final int WORD_ID = 0;
    static final int WORD_BYTES = 1;
    static final int WORD_REGION = 2;
    static final int WORD_OFFSET = 3;

    static final long NO_LOAN = -1;
    /** The region that stands for the sender's address space, which the kernel may let a peer on its host read. */
    static final long PROCESS = -2;
    /** The region that stands for the sender's whole shared heap. */
    static final long HEAP = 0;

    /** What an eager message costs in credit beyond its payload: the receiver's record of it. */
    static final int EAGER_OVERHEAD = 128;

    /** How many point-to-point messages to one peer may wait for their receives; later ones wait behind them. */
    static final int MAX_OFFERS = 16_384;

    /** Leaves room for the offers of collectives, and for withdrawn ones whose notice is still on its way. */
    static final int MAX_UNMATCHED_OFFERS = 4 * MAX_OFFERS;

    static final int MAX_REGIONS = 1 << 16;
    static final int MAX_NOTICE_BYTES = 2048;

    private Wire() {}

    /** How many bytes of eager messages a rank may have outstanding with each peer. */
    static int creditWindow(int worldSize) {
        return Math.clamp((16 << 20) / worldSize, 64 << 10, 1 << 20);
    }
}
