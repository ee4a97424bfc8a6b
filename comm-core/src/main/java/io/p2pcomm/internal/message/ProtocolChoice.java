package io.p2pcomm.internal.message;

import io.p2pcomm.internal.memory.NativeLoops;
import io.p2pcomm.internal.memory.SharedBlock;
import io.p2pcomm.internal.message.staging.DevicePath;
import io.p2pcomm.internal.message.wire.Wire;
import io.p2pcomm.internal.transport.Link;

/** Which sends to one peer go eagerly, and which lend their host memory, by their size and their kind of memory. */
final class ProtocolChoice {
    private static final int EAGER_BYTES = 128 << 10;

    /** From this size, lending mappable memory saves more than its two extra frames cost. */
    private static final int LEND_BYTES = 64 << 10;

    /** Up to this size, the link may choose to have it pushed all the same. Beyond, memory bandwidth favours one copy. */
    private static final int PUSH_BYTES = 8 << 20;

    /** From this size, the kernel's one copy from process to process can beat two through a ring. No such send is eager. */
    private static final int LEND_ADDRESS_BYTES = 256 << 10;

    /**
     * Data for several peers goes through the ring above this size. It no longer fits in the caches, so each peer would
     * fetch a loan from main memory, while the ring's slots are filled once for all of them. On a host with more ranks
     * than cores the loan still wins, because a ring needs both of its ends to be running.
     */
    private static final int STREAM_TO_MANY_BYTES = 4 << 20;

    private final Link link;
    private final DevicePath device;
    private final NativeLoops loops;
    private final boolean crowded;
    final int eagerLimit;
    private boolean peerReadsProcess;

    /** @param crowded whether this host has more ranks than cores */
    ProtocolChoice(Link link, DevicePath device, NativeLoops loops, int longestByCredit, boolean crowded) {
        this.link = link;
        this.device = device;
        this.loops = loops;
        this.crowded = crowded;
        this.eagerLimit = Math.min(Math.min(EAGER_BYTES, longestByCredit), link.maxPayload());
        this.peerReadsProcess = link.peerMemory() != null;
    }

    boolean prefersEager(Send send) {
        return send.bytes <= eagerLimit && (!send.memory.isDevice() || device.sendsEagerly(send.bytes));
    }

    /** Returns the region of host memory that a send lends, or {@link Wire#NO_LOAN}. */
    long hostRegionToLend(Send send) {
        // Whether a tagged send waits for its receive must not depend on the kind of memory.
        if (send.bytes < LEND_BYTES || (Mailbox.isTagged(send.context) && send.bytes <= eagerLimit)) {
            return Wire.NO_LOAN;
        }
        SharedBlock block = send.memory.shared();
        boolean mappable = block != null && link.peerCanMap(block);
        if (mappable && (crowded || send.bytes > PUSH_BYTES || !link.prefersPush(send.bytes))) {
            return Wire.HEAP;
        }
        boolean readable = peerReadsProcess && send.bytes >= LEND_ADDRESS_BYTES && send.memory.isNative();
        return readable && (crowded || kernelCopyIsFaster(send, mappable)) ? Wire.PROCESS : Wire.NO_LOAN;
    }

    /** Two copies through a ring beat the kernel's one only if the C library streams them to a far core. */
    private boolean kernelCopyIsFaster(Send send, boolean linkChoseToPush) {
        boolean oneReader = send.content == Link.UNIQUE;
        if (!loops.reaches(send.memory, send.bytes)) {
            return oneReader || send.bytes <= STREAM_TO_MANY_BYTES;
        }
        return oneReader && !linkChoseToPush && !link.prefersPush(send.bytes);
    }

    /** For when the peer has been refused a read of this process's memory. */
    void stopLendingAddresses() {
        peerReadsProcess = false;
    }
}
