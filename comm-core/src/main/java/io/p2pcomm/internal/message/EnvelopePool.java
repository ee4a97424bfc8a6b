package io.p2pcomm.internal.message;

import io.p2pcomm.internal.memory.Memory;
import org.jspecify.annotations.Nullable;

/** Recycles the room for unexpected messages, by powers of two, so that a steady state allocates nothing. */
final class EnvelopePool {
    private static final int MAX_IDLE_BYTES = 4 << 20;

    private final @Nullable Envelope[] idleBySizeClass = new Envelope[Integer.SIZE];
    private long idleBytes;

    Envelope take(int payloadBytes) {
        int sizeClass = sizeClass(payloadBytes);
        Envelope envelope = idleBySizeClass[sizeClass];
        if (envelope == null) {
            envelope = new Envelope();
            envelope.stored = Memory.of(new byte[1 << sizeClass]);
        } else {
            idleBySizeClass[sizeClass] = envelope.next;
            envelope.next = null;
            idleBytes -= footprint(envelope);
        }
        return envelope;
    }

    void giveBack(Envelope envelope) {
        if (idleBytes + footprint(envelope) <= MAX_IDLE_BYTES) {
            int sizeClass = sizeClass((int) envelope.stored.bytes());
            envelope.next = idleBySizeClass[sizeClass];
            idleBySizeClass[sizeClass] = envelope;
            idleBytes += footprint(envelope);
        }
    }

    private static long footprint(Envelope envelope) {
        return envelope.stored.bytes() + Wire.EAGER_OVERHEAD;
    }

    private static int sizeClass(int bytes) {
        return Integer.SIZE - Integer.numberOfLeadingZeros(Math.max(bytes, 16) - 1);
    }
}
