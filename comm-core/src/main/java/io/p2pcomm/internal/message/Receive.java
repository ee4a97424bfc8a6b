package io.p2pcomm.internal.message;

import io.p2pcomm.Device;
import io.p2pcomm.internal.memory.Copier;
import io.p2pcomm.internal.memory.Memory;
import io.p2pcomm.internal.memory.Pending;
import io.p2pcomm.internal.message.staging.DevicePath;
import java.util.ArrayDeque;
import java.util.BitSet;
import org.jspecify.annotations.Nullable;

/** A message on its way in. It finishes when its memory holds the whole of it. */
public final class Receive extends Transfer {
    /** Consumes a message in place of a copy to memory, in runs of whole elements. */
    @FunctionalInterface
    public interface Fold {
        void accept(Memory source, long sourceOffset, long messageOffset, long bytes);
    }

    /** The same for a reduction that has an operand or its result on a device. */
    public interface DeviceFold {
        /** The device that is to read the message. */
        Device reader();

        /** Starts on a run of whole elements, which stays valid until the work is done or settled. */
        Pending start(Memory part, long messageOffset);
    }

    final Posting posting;

    @Nullable
    Fold fold;

    private @Nullable DeviceFold deviceFold;

    boolean matched;

    /** Bytes that have come, or that the sender has lent. */
    long arrived;

    /** Whether some bytes were borrowed, and the sender has yet to confirm them. */
    boolean unconfirmed;

    /** How many loans to this receive have yet to be copied. */
    int loans;

    /** The device's copies of loans and payloads that have yet to be seen to end, oldest first. Null before the first. */
    @Nullable
    private ArrayDeque<Pending> deviceCopies;

    public Receive(Owner owner, int peer) {
        super(owner, peer);
        this.posting = new Posting(this, peer);
    }

    /** Creates a receive from whichever of these ranks of the job sends first. */
    public Receive(Owner owner, BitSet sources) {
        super(owner, ANY_PEER);
        this.posting = new Posting(this, sources);
    }

    /** The receive behind a mailbox's answer. */
    static @Nullable Receive of(@Nullable Posting posting) {
        return posting == null ? null : posting.receive;
    }

    /** Has the message folded rather than copied; null undoes that. */
    @SuppressWarnings("ReferenceEquality") // The comparison only spares a store.
    public void fold(@Nullable Fold fold) {
        if (this.fold != fold) {
            this.fold = fold;
        }
    }

    /** Has a device do the {@link #fold}; null undoes that. */
    @SuppressWarnings("ReferenceEquality") // The comparison only spares a store.
    public void foldOnDevice(@Nullable DeviceFold fold) {
        if (deviceFold != fold) {
            deviceFold = fold;
        }
    }

    public boolean isMatched() {
        return matched;
    }

    public boolean accepts(int source) {
        return posting.accepts(source);
    }

    /** Whether the message has come whole, so that the receive needs nothing more from its sender. */
    public boolean hasArrived() {
        return matched && arrived == bytes && !unconfirmed;
    }

    Pending addDeviceCopy(Pending copy) {
        if (deviceCopies == null) {
            deviceCopies = new ArrayDeque<>();
        }
        deviceCopies.add(copy);
        return copy;
    }

    void removeOldestDeviceCopy() {
        if (deviceCopies != null) {
            deviceCopies.poll();
        }
    }

    /** Waits until no device writes to the memory. */
    void settleDeviceCopies() {
        if (deviceCopies != null) {
            deviceCopies.forEach(Pending::settle);
            deviceCopies.clear();
        }
    }

    boolean toDevice() {
        return fold == null ? memory.isDevice() : deviceFold != null;
    }

    /** The device that takes the message, or the CPU. */
    Device reader() {
        return !toDevice() ? Device.CPU : deviceFold != null ? deviceFold.reader() : memory.location();
    }

    /** Has the device take part of the message from pinned or device memory. */
    Pending startOnDevice(DevicePath path, Memory part, long messageOffset) {
        return deviceFold != null
                ? deviceFold.start(part, messageOffset)
                : path.copy(part, memory.slice(offset + messageOffset, part.bytes()));
    }

    /** Takes part of the message from host memory; not for a receive {@link #toDevice}. */
    void put(Copier copier, Memory source, long sourceOffset, long messageOffset, long length) {
        if (fold == null) {
            copier.copy(source, sourceOffset, memory, offset + messageOffset, length);
        } else {
            fold.accept(source, sourceOffset, messageOffset, length);
        }
    }
}
