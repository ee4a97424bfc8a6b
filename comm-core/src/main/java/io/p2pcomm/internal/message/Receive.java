package io.p2pcomm.internal.message;

import io.p2pcomm.internal.memory.Memory;
import io.p2pcomm.internal.memory.Pending;
import java.util.BitSet;
import org.jspecify.annotations.Nullable;

/** A message on its way in. It finishes when its memory holds the whole of it. */
public final class Receive extends Transfer {
    /** Consumes a message in place of a copy to memory, in runs of whole elements. */
    @FunctionalInterface
    public interface Fold {
        void accept(Memory source, long sourceOffset, long messageOffset, long bytes);
    }

    final @Nullable BitSet sources;

    @Nullable
    Fold fold;

    @Nullable
    Receive next;

    boolean matched;

    /** Bytes that have come, or that the sender has lent. */
    long arrived;

    /** Whether some bytes were borrowed, and the sender has yet to confirm them. */
    boolean unconfirmed;

    /** The last staged copy to the device; earlier ones are complete before it is begun or waited for. */
    Pending upload = Pending.DONE;

    public Receive(Owner owner, int peer) {
        super(owner, peer);
        this.sources = null;
    }

    /** Creates a receive from whichever of these ranks of the job sends first. */
    public Receive(Owner owner, BitSet sources) {
        super(owner, ANY_PEER);
        this.sources = sources;
    }

    @SuppressWarnings("ReferenceEquality") // Only spares a store.
    public void fold(@Nullable Fold fold) {
        if (this.fold != fold) {
            this.fold = fold;
        }
    }

    public boolean isMatched() {
        return matched;
    }

    public boolean accepts(int source) {
        return sources == null ? source == peer : sources.get(source);
    }

    boolean toDevice() {
        return fold == null && memory.isDevice();
    }

    /** Takes part of the message from host memory; not for a receive {@link #toDevice}. */
    void put(Memory source, long sourceOffset, long messageOffset, long length) {
        if (fold == null) {
            Memory.copy(source, sourceOffset, memory, offset + messageOffset, length);
        } else {
            fold.accept(source, sourceOffset, messageOffset, length);
        }
    }
}
