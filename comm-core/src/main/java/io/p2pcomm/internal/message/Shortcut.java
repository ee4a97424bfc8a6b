package io.p2pcomm.internal.message;

import io.p2pcomm.internal.memory.Memory;
import io.p2pcomm.internal.message.match.CollectiveMailbox;
import io.p2pcomm.internal.message.match.TaggedMailbox;
import io.p2pcomm.internal.message.wire.FrameQueue;
import io.p2pcomm.internal.message.wire.Wire;
import io.p2pcomm.internal.transport.Frame;
import io.p2pcomm.internal.transport.SharedRing;
import io.p2pcomm.internal.transport.shm.ShmLink;

/**
 * Moves a short message straight between a buffer and a ring of shared memory, with no {@link Transfer}
 * and no matching. The frames are ordinary eager ones, so each end decides for itself. Whenever anything is out of the
 * ordinary a method declines, having changed nothing, and the message takes the general path through {@code Messenger}.
 */
public final class Shortcut {
    public static final int MAX_BYTES = ShmLink.INLINE_BYTES;

    /** How often a caller looks for its message, some microseconds in all, before the progress loop takes over. */
    public static final int LOOKS = 2048;

    public static final long DECLINED = SharedRing.NOWHERE;

    private final int rank;
    private final SharedRing ring;
    private final FrameQueue frames;
    private final Outbound outbound;
    private final Inbound inbound;

    Shortcut(int rank, SharedRing ring, FrameQueue frames, Outbound outbound, Inbound inbound) {
        this.rank = rank;
        this.ring = ring;
        this.frames = frames;
        this.outbound = outbound;
        this.inbound = inbound;
    }

    /** Whether a buffer is short enough, and on the host. */
    public static boolean suits(Memory memory) {
        return memory.bytes() <= MAX_BYTES && !memory.isDevice();
    }

    /** Fills in the header that a message has, whether it is sent or awaited. */
    public static void label(Frame header, long context, long tag, long signature, long count) {
        header.set(Wire.EAGER, 0, context, tag, signature, count);
    }

    /** Returns whether it has sent {@code header.length} bytes. */
    public boolean send(Frame header, Memory memory, long offset) {
        if (frames.isClosed()
                || !frames.isEmpty()
                || !outbound.allowsAtOnce(header.length)
                || !ring.writeInline(header, memory, offset)) {
            return false;
        }
        outbound.onSentAtOnce(header.length);
        return true;
    }

    /** Whether the peer's next frame is the only place where the awaited message can be. */
    public boolean canReceive(CollectiveMailbox mailbox, int bytes) {
        return inbound.takesMessages()
                && mailbox.oldestFrom(rank) == null
                && !mailbox.awaits(rank)
                && inbound.isWithinCredit(bytes);
    }

    /** The same for a tagged message of up to so many bytes. */
    public boolean canReceive(TaggedMailbox mailbox, long tag, int bytes) {
        return inbound.takesMessages() && mailbox.isClear(rank, tag) && inbound.isWithinCredit(bytes);
    }

    /** Looks up to so many times for the next frame, and returns its payload's length; or -1 if none has come. */
    public int awaitLength(int looks) {
        return ring.awaitFrame(looks) ? ring.peekLength() : -1;
    }

    /**
     * Looks up to so many times for the next frame. If it has exactly this header, returns the address of its payload,
     * which is valid until {@link #taken}; otherwise {@link #DECLINED}.
     */
    public long await(Frame header, int looks) {
        return ring.awaitFrame(looks) ? ring.peekInline(header) : DECLINED;
    }

    /** Frees the frame that {@link #await} found. */
    public void taken(int bytes) {
        ring.consume();
        inbound.onTakenAtOnce(bytes);
    }
}
