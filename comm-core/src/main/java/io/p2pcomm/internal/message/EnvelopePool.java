package io.p2pcomm.internal.message;

import io.p2pcomm.internal.memory.Memory;
import io.p2pcomm.internal.message.wire.Wire;
import org.jspecify.annotations.Nullable;

/** Recycles the room for unexpected messages, by powers of two, so that a steady state allocates nothing. */
public final class EnvelopePool {
    private static final int MAX_IDLE_BYTES = 4 << 20;

    private final @Nullable Envelope[] idleBySizeClass = new Envelope[Integer.SIZE];
    private long idleBytes;

    /** Returns a copy of a message that is being read, with its payload if it is eager, for a mailbox to keep. */
    public Envelope copyOf(Envelope incoming, Memory payload, long offset) {
        int payloadBytes = incoming.isOffer() ? 0 : (int) incoming.bytes();
        Envelope copy = take(payloadBytes);
        copy.copyHeaderFrom(incoming);
        Memory.copy(payload, offset, copy.stored(), 0, payloadBytes);
        return copy;
    }

    private Envelope take(int payloadBytes) {
        int sizeClass = sizeClass(payloadBytes);
        Envelope envelope = idleBySizeClass[sizeClass];
        if (envelope == null) {
            return new Envelope(Memory.of(new byte[1 << sizeClass]));
        }
        idleBySizeClass[sizeClass] = envelope.next;
        envelope.next = null;
        idleBytes -= footprint(envelope);
        return envelope;
    }

    public void giveBack(Envelope envelope) {
        if (idleBytes + footprint(envelope) <= MAX_IDLE_BYTES) {
            int sizeClass = sizeClass((int) envelope.stored().bytes());
            envelope.next = idleBySizeClass[sizeClass];
            idleBySizeClass[sizeClass] = envelope;
            idleBytes += footprint(envelope);
        }
    }

    private static long footprint(Envelope envelope) {
        return envelope.stored().bytes() + Wire.EAGER_OVERHEAD;
    }

    private static int sizeClass(int bytes) {
        return Integer.SIZE - Integer.numberOfLeadingZeros(Math.max(bytes, 16) - 1);
    }
}
