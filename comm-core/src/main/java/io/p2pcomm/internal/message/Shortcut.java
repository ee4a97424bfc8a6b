package io.p2pcomm.internal.message;

import io.p2pcomm.internal.memory.Memory;
import io.p2pcomm.internal.transport.Frame;
import io.p2pcomm.internal.transport.shm.ShmLink;

/**
 * Moves a collective's short message straight between a buffer and a ring of shared memory, with no {@link Transfer}
 * and no matching. The frames are ordinary eager ones, so each end decides for itself. Whenever anything is out of the
 * ordinary a method declines, having changed nothing, and the message takes the general way.
 */
public final class Shortcut {
    public static final int MAX_BYTES = ShmLink.INLINE_BYTES;

    public static final long DECLINED = ShmLink.NOWHERE;

    private final Peer peer;
    private final ShmLink link;

    Shortcut(Peer peer, ShmLink link) {
        this.peer = peer;
        this.link = link;
    }

    /** Fills in the header that a message has, whether it is sent or awaited. */
    public static void label(Frame header, long context, long sequence, long signature, long count) {
        header.set(Wire.EAGER, 0, context, sequence, signature, count);
    }

    /** Returns whether it has sent {@code header.length} bytes. */
    public boolean send(Frame header, Memory memory, long offset) {
        if (peer.isIgnored()
                || !peer.frames.isEmpty()
                || !peer.outbound.hasCreditFor(header.length)
                || !link.writeInline(header, memory, offset)) {
            return false;
        }
        peer.outbound.onSentAtOnce(header.length);
        return true;
    }

    /** Whether the peer's next frame is the only place where the awaited message can be. */
    public boolean canReceive(CollectiveMailbox mailbox, int bytes) {
        return peer.takesMessages()
                && mailbox.oldestFrom(peer.rank) == null
                && !mailbox.awaits(peer.rank)
                && peer.inbound.isWithinCredit(bytes);
    }

    /**
     * Looks up to so many times for the next frame. If it has exactly this header, returns the address of its payload,
     * which is valid until {@link #taken}; otherwise {@link #DECLINED}.
     */
    public long await(Frame header, int looks) {
        return link.awaitFrame(looks) ? link.peekInline(header) : DECLINED;
    }

    public void taken(int bytes) {
        link.consume();
        peer.onActivity();
        peer.inbound.onTakenAtOnce(bytes);
    }
}
