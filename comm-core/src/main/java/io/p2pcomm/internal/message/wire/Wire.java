package io.p2pcomm.internal.message.wire;

import io.p2pcomm.internal.transport.Frame;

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
 * To lend is to let the receiver copy straight from the sender's memory, which is named by a region and an offset.
 * A receiver trusts what it copied from the sender's memory only after CONFIRM, which a sender that gave up, and may
 * have reused that memory, never sends. Frames about one transfer carry their reader's id for it as their tag.
 */
public final class Wire {
    /** A whole message. */
    public static final int EAGER = 1;
    /** Announces a message that waits for its receive. Payload: a {@code LoanDescriptor}. */
    public static final int OFFER = 2;
    /**
     * Asks for an offered message's data. Signature: the receiver's id. Context: the number of the device that receives,
     * or {@link #TO_HOST}. Count: {@link #PROCESS_REFUSED}, or 0.
     */
    public static final int ACCEPT = 3;
    /** Count: where in the message the payload belongs. Signature: 1 if it counts against {@link #UPLOAD_WINDOW}. */
    public static final int DATA = 4;
    /** Lends a part of a message. Count: where in the message it belongs. Payload: a {@code LoanDescriptor}. */
    public static final int PIECE = 5;
    /** Signature: the receiver's id. Count: how many more bytes it has copied. */
    public static final int TAKEN = 6;
    /** Says that the lent memory stayed valid until the last {@link #TAKEN} came. */
    public static final int CONFIRM = 7;
    /** Count: eager bytes that the peer may send again. Tag: its new limit on point-to-point offers, or 0. */
    public static final int CREDIT = 8;
    /**
     * Tag: a region. Payload: its device handle, with {@link #REGISTERED} or 0 as count; or none, with a heap offset as
     * signature and a size as count.
     */
    public static final int EXPORT = 9;
    /** Tag: a region that its owner wants back. */
    public static final int RECALL = 10;
    /** Tag: a region that is no longer mapped. */
    public static final int RETURNED = 11;
    /** Shows life, and wakes a sleeper. */
    public static final int HEARTBEAT = 12;
    /** The last frame of a rank that ends in good order. */
    public static final int GOODBYE = 13;
    /** Asks the peer to map a relay before pieces are lent from it. Tag: its region. Count: the peer's device. */
    public static final int MAP = 14;

    /** Answers {@link #MAP}, with the same fields, unless {@link #NO_IPC} does. */
    public static final int MAPPED = 15;

    /** Says that a handle did not open, so that the pair has to stage its messages. Payload: why. */
    public static final int NO_IPC = 16;

    /** Count: bytes of {@link #UPLOAD_WINDOW} that the peer may send again. */
    public static final int UPLOADED = 17;

    /** This and higher kinds are the engine's. */
    public static final int FIRST_NOTICE = Frame.LINK_KIND + 1;

    /** In place of a device's number: the receive's memory is on the host. */
    public static final long TO_HOST = -1;
    /** The system does not let the receiver read the sender's address space, so the sender need not lend it again. */
    public static final long PROCESS_REFUSED = 2;

    /** The exported memory is the caller's own, whose {@code close} waits for its return. */
    public static final long REGISTERED = 1;

    /** In place of a region: the sender lends nothing, and waits for an {@link #ACCEPT}. */
    public static final long NO_LOAN = -1;
    /** The region that stands for the sender's address space, which the kernel may let a peer on its host read. */
    public static final long PROCESS = -2;
    /** The region that stands for the sender's whole shared heap. */
    public static final long HEAP = 0;

    /** What an eager message costs in credit beyond its payload: the receiver's record of it. */
    public static final int EAGER_OVERHEAD = 128;

    /**
     * How many point-to-point messages to one peer may wait there for their receives, at first. Later ones are held back
     * behind them. The peer raises the limit if it has a receive that none of them matches.
     */
    public static final int FIRST_OFFER_LIMIT = 16_384;

    /** How many point-to-point messages to one peer may be offered or held back. */
    public static final int MAX_WAITING_SENDS = 1 << 20;

    /** What a peer may exceed its limit by, for withdrawn offers whose notice is still on its way. */
    public static final int OFFER_SLACK = 3 * FIRST_OFFER_LIMIT;

    /** Enough for the passes of a collective in each of a rank's groups. */
    public static final int MAX_COLLECTIVE_OFFERS = 1 << 20;

    /** How many bytes of DATA for a peer's devices may be on their way, which it has to hold if those are busy. */
    public static final int UPLOAD_WINDOW = 8 << 20;

    public static final int MAX_REGIONS = 1 << 16;
    public static final int MAX_NOTICE_BYTES = 2048;

    private Wire() {}

    /** How many bytes of eager messages a rank may have outstanding with each peer. */
    public static int creditWindow(int worldSize) {
        return Math.clamp((16 << 20) / worldSize, 64 << 10, 1 << 20);
    }
}
