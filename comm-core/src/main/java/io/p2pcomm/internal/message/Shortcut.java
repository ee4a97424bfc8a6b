package io.p2pcomm.internal.message;

import io.p2pcomm.internal.memory.Memory;
import io.p2pcomm.internal.message.wire.FrameQueue;
import io.p2pcomm.internal.message.wire.Wire;
import io.p2pcomm.internal.transport.Frame;
import io.p2pcomm.internal.transport.Link;
import io.p2pcomm.internal.transport.SharedRing;

/**
 * Moves a short message straight between a buffer and a ring of shared memory, with no {@link Transfer}
 * and no matching. The frames are ordinary eager ones, so each end decides for itself. Whenever anything is out of the
 * ordinary a method declines, and the message takes the general path through {@code Messenger}.
 */
public final class Shortcut {
    /** Beside the copies of a longer message, the general path's own work does not show. */
    private static final int MAX_BYTES = 64 << 10;

    private final int rank;
    private final Link link;
    private final SharedRing ring;
    private final FrameQueue frames;
    private final Outbound outbound;
    private final Inbound inbound;

    Shortcut(int rank, Link link, SharedRing ring, FrameQueue frames, Outbound outbound, Inbound inbound) {
        this.rank = rank;
        this.link = link;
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
    public static void label(Frame header, int bytes, long context, long tag, long signature, long count) {
        header.set(Wire.EAGER, bytes, context, tag, signature, count);
    }

    /** Returns whether it has sent {@code header.length} bytes. */
    public boolean send(Frame header, Memory memory) {
        if (frames.isClosed()
                || !frames.isEmpty()
                || !outbound.allowsAtOnce(header.length)
                || !link.write(header, memory, 0, Link.UNIQUE)) {
            return false;
        }
        outbound.onSentAtOnce(header.length);
        return true;
    }

    /** Whether the peer's next frame is the only place where a message of up to so many bytes can be. */
    public boolean canReceive(TaggedMailbox mailbox, long tag, int bytes) {
        return inbound.takesMessages() && mailbox.isClear(rank, tag) && inbound.isWithinCredit(bytes);
    }

    /** For waiting until a frame has come. */
    public SharedRing ring() {
        return ring;
    }

    /** Receives the frame that has come, if it has exactly this header, and returns whether it did. */
    public boolean receive(Frame header, Memory into) {
        if (!ring.take(header, into)) {
            return false;
        }
        inbound.onTakenAtOnce(header.length);
        return true;
    }
}
