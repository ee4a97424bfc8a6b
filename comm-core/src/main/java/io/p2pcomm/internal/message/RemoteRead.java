package io.p2pcomm.internal.message;

import io.p2pcomm.internal.memory.Copier;
import io.p2pcomm.internal.memory.Memory;
import io.p2pcomm.internal.os.ProcessMemory;

/** A way for this rank's CPU to read what a peer has lent. A device's reads are started by {@code DevicePath}. */
sealed interface RemoteRead {
    /** Copies or folds part of a loan into its receive, and returns whether it could. */
    boolean read(Memory lent, long offset, Receive receive, long messageOffset, long bytes);

    /** Reads memory of the peer's that is mapped here. */
    record MappedRead(Copier copier) implements RemoteRead {
        @Override
        public boolean read(Memory lent, long offset, Receive receive, long messageOffset, long bytes) {
            receive.put(copier, lent, offset, messageOffset, bytes);
            return true;
        }
    }

    /** Has the kernel copy from the peer's address space, in which the offset is an address. */
    record ProcessRead(ProcessMemory process) implements RemoteRead {
        /** Whether this way can serve a receive, and is faster than having the data streamed. */
        boolean suits(long address, Receive receive) {
            return !isRefused()
                    && receive.fold == null
                    && receive.memory.isNative()
                    && !ProcessMemory.isSlowBetween(address, receive.memory.address() + receive.offset);
        }

        boolean isRefused() {
            return process.isRefused();
        }

        @Override
        public boolean read(Memory lent, long offset, Receive receive, long messageOffset, long bytes) {
            return process.read(offset, receive.memory.address() + receive.offset + messageOffset, bytes);
        }
    }
}
