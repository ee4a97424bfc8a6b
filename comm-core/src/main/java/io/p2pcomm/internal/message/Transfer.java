package io.p2pcomm.internal.message;

import io.p2pcomm.internal.memory.Memory;

/** One message on its way out or in. Its owner may use it again once it has finished. */
public abstract sealed class Transfer permits Send, Receive {
    public static final int ANY_PEER = -1;

    static final long NO_ID = -1;

    /** Called by the thread that holds the rank's lock, in the middle of a link's work, so it must start no transfer. */
    public interface Owner {
        void finished(Transfer transfer);

        /** Says whether a matched message is the one that was meant. If not it is dropped, and the receive never ends. */
        boolean admit(Receive receive, Envelope envelope);
    }

    final Owner owner;
    int peer;
    Memory memory = Memory.EMPTY;
    long offset;
    long bytes;

    /** Started, and neither finished nor cancelled. */
    boolean active;

    /** This rank's id for the rendezvous, or {@link #NO_ID}. */
    long id = NO_ID;

    /** The peer's id for the rendezvous, which frames to it carry as their tag. */
    long peerId;

    Transfer(Owner owner, int peer) {
        this.owner = owner;
        this.peer = peer;
    }

    /** Names the bytes to send, or the room to receive in. */
    public void aim(Memory memory, long offset, long bytes) {
        // Storing a reference costs a garbage collector's barrier, and most calls repeat the last one's buffers.
        if (this.memory != memory) {
            this.memory = memory;
        }
        this.offset = offset;
        this.bytes = bytes;
    }

    /** The other rank, as the job numbers it; for a receive from several, {@link #ANY_PEER} until one matches. */
    public int peer() {
        return peer;
    }

    public Memory memory() {
        return memory;
    }

    /** For a receive that has matched, the size of the message. */
    public long bytes() {
        return bytes;
    }

    public boolean isActive() {
        return active;
    }
}
