package io.p2pcomm.internal.transport.tcp;

import io.p2pcomm.internal.transport.Frame;
import java.lang.foreign.Arena;
import java.util.ArrayDeque;
import org.jspecify.annotations.Nullable;

/** The native memory behind one rank's TCP links. Its sizes shrink as the world grows, to keep the total bounded. */
public final class Slabs implements AutoCloseable {
    static final int CIPHER_TEXT_BYTES = 128 << 10;
    private static final int BUDGET_BYTES = 16 << 20;

    /** Short enough that a message of 1 MiB uses eight connections, and long enough for an eager message. */
    private static final int SPREAD_BYTES = 128 << 10;

    private final Arena arena = Arena.ofShared();
    private final ArrayDeque<Long> spare = new ArrayDeque<>();
    private final int slabBytes;
    private @Nullable Slabs forSpreading;
    private long cipherText;

    public Slabs(int worldSize) {
        slabBytes = Math.clamp(Integer.highestOneBit(BUDGET_BYTES / 2 / worldSize), 16 << 10, Frame.MAX_PAYLOAD);
    }

    private Slabs(Slabs larger) {
        slabBytes = Math.min(larger.slabBytes, SPREAD_BYTES);
    }

    /** The smaller slabs of links that have several connections. They are closed with these. */
    Slabs forSpreading() {
        if (forSpreading == null) {
            forSpreading = new Slabs(this);
        }
        return forSpreading;
    }

    /** The longest payload of a frame, which is the same on every rank. */
    int slabBytes() {
        return slabBytes;
    }

    /** The longest payload for which a copy is cheaper than a second buffer to write or a second read. */
    int smallBytes() {
        return Math.min(16 << 10, slabBytes / 32);
    }

    /** Returns memory that a link keeps. */
    long allocate(int bytes) {
        return arena.allocate(bytes, 64).address();
    }

    /** Lends room for one payload that cannot go straight between the socket and its buffer. */
    long borrow() {
        return spare.isEmpty() ? allocate(slabBytes) : spare.pop();
    }

    /** Where every encrypted connection reads to. Each has decrypted what it read before the next reads. */
    long cipherText() {
        if (cipherText == 0) {
            cipherText = allocate(CIPHER_TEXT_BYTES);
        }
        return cipherText;
    }

    void giveBack(long slab) {
        spare.push(slab);
    }

    @Override
    public void close() {
        arena.close();
        if (forSpreading != null) {
            forSpreading.close();
        }
    }
}
