package io.p2pcomm.internal.transport.shm;

import static io.p2pcomm.internal.transport.shm.SlotLayout.CONSUMED;
import static io.p2pcomm.internal.transport.shm.SlotLayout.COUNT;
import static io.p2pcomm.internal.transport.shm.SlotLayout.SEQUENCE;
import static io.p2pcomm.internal.transport.shm.SlotLayout.SIGNATURE;
import static io.p2pcomm.internal.transport.shm.SlotLayout.WITHDRAWN;

import io.p2pcomm.internal.memory.Memory;
import io.p2pcomm.internal.memory.SharedBlock;
import io.p2pcomm.internal.memory.Words;
import io.p2pcomm.internal.os.Linux;
import io.p2pcomm.internal.transport.Link;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.Arrays;
import java.util.List;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/**
 * The rings of all members of one communicator, as one of them sees them. See {@link SlotLayout}. It needs the rank's lock.
 *
 * <p>All members number their steps alike, from 1. A member posts a step by writing its payload and then, with release,
 * its number. It consumes a step once it will not read that step of any ring again. A slot is written again only after
 * every member has consumed the step that it held, so a reader that is frozen for any time still finds the right bytes.
 * {@code models/slots.pml} checks this.
 */
public final class SlotRings {
    /** The offer of a member that has no ring for this communicator. */
    public static final long NO_RING = 0;

    /** The kind of a step whose data is its payload. */
    public static final int COPIED = 0;

    /** The kind of a step whose payload says where in the member's shared heap the call's whole input lies. */
    public static final int LENT = 1;

    /** The kind of a step that has no data, since the member needs the call to go by messages. */
    public static final int DECLINED = 2;

    public static final int NOT_POSTED = -1;

    private static final int KIND_BITS = 2;

    private final Hub hub;
    private final int rank;
    private final int size;

    /** Null for this rank, and for a member that it shares no memory with. */
    private final @Nullable ShmLink[] links;

    /** Where each member's ring is mapped here, or zero. */
    private final long[] addresses;

    /** The links that there are. */
    private final ShmLink[] peers;

    private @Nullable SharedBlock own;
    private long consumed;

    /** A step that every member is known to have consumed. Reading their words costs cache misses, so it may lag. */
    private long consumedByAll;

    /** @param memberLinks the link to each member, by its rank in the communicator */
    public SlotRings(Hub hub, List<Link> memberLinks, int rank) {
        this.hub = hub;
        this.rank = rank;
        this.size = memberLinks.size();
        this.links = new ShmLink[size];
        this.addresses = new long[size];
        for (int member = 0; member < size; member++) {
            links[member] = memberLinks.get(member) instanceof ShmLink link ? link : null;
        }
        this.peers = Arrays.stream(links).filter(Objects::nonNull).toArray(ShmLink[]::new);
    }

    /** Makes this rank's ring, and returns what the members need to {@link #map} it; or {@link #NO_RING}. */
    public long offer() {
        for (int member = 0; member < size; member++) {
            if (member != rank && links[member] == null) {
                return NO_RING;
            }
        }
        SharedBlock ring = hub.allocateRing(size);
        if (ring == null) {
            return NO_RING;
        }
        own = ring;
        addresses[rank] = ring.address();
        return ring.fileOffset();
    }

    /** Maps a member's ring. The mapping outlives the link, so that a member which has left can still be read. */
    public void map(int member, long offer) {
        ShmLink link = links[member];
        if (link == null || link.isClosed() || addresses[member] != 0) {
            return;
        }
        try {
            addresses[member] = link.peerMemory().mapApart(offer, SlotLayout.ringBytes(size));
        } catch (IOException e) {
            throw new UncheckedIOException("cannot map the slots of rank " + member, e);
        }
    }

    /** Whether every member's ring is mapped. */
    public boolean isComplete() {
        for (long address : addresses) {
            if (address == 0) {
                return false;
            }
        }
        return true;
    }

    /** Unmaps the other members' rings, which would otherwise keep all of their shared memory alive. */
    public void unmapPeers() {
        for (int member = 0; member < size; member++) {
            long address = addresses[member];
            if (member != rank && address != 0) {
                addresses[member] = 0;
                Linux.unmap(address, SlotLayout.ringBytes(size));
            }
        }
    }

    public boolean hasOwn() {
        return own != null;
    }

    /** Frees this rank's ring. No member may be able to read it any more. */
    public void freeOwn() {
        SharedBlock ring = own;
        own = null;
        addresses[rank] = 0;
        if (ring != null) {
            hub.freeRing(ring);
        }
    }

    /** Whether this rank may write a step with a payload of this length. */
    public boolean hasRoom(long step, long bytes) {
        long replaced = replacedBy(step, bytes);
        if (consumedByAll < replaced) {
            long least = consumed;
            for (int member = 0; member < size; member++) {
                least = Math.min(least, consumedBy(member));
            }
            consumedByAll = least;
        }
        return consumedByAll >= replaced;
    }

    /** Notes what the caller has worked out, which spares reading the members' words. */
    public void onConsumedByAll(long step) {
        consumedByAll = Math.max(consumedByAll, step);
    }

    /**
     * Brings the line of a coming step's flag into this core's cache, if its cell is free. The members have copies of it,
     * and taking those away now, while this rank has to wait anyway, halves the time that the step takes to reach them.
     */
    public void claim(long step) {
        if (hasRoom(step, 0)) {
            Words.put(flag(rank, step) + SIGNATURE, 0);
        }
    }

    /** Whether a member keeps this rank from writing a step. */
    public boolean holdsUp(int member, long step, long bytes) {
        return consumedBy(member) < replacedBy(step, bytes);
    }

    private static long replacedBy(long step, long bytes) {
        return step - (bytes > SlotLayout.CELL_PAYLOAD_BYTES ? SlotLayout.BUFFERS : SlotLayout.CELLS);
    }

    /** Where a member's ring begins. */
    public long address(int member) {
        return addresses[member];
    }

    /** The address of a payload of this length. */
    public long payload(int member, long step, long bytes) {
        return addresses[member] + SlotLayout.payload(step, bytes, size);
    }

    /** Shows the members a step whose payload has been written. {@link #noteNews} or {@link #anyAsleep} comes next. */
    public void post(long step, int kind, long sequence, long signature, long count) {

        long cell = addresses[rank] + SlotLayout.cell(step);
        Words.put(cell + SIGNATURE, signature);
        Words.put(cell + COUNT, count);
        Words.put(cell + SEQUENCE, sequence);
        Words.putRelease(cell, step << KIND_BITS | kind);
    }

    /** The kind of a member's step, or {@link #NOT_POSTED}. The rest of a step may be read only once it is posted. */
    public int kind(int member, long step) {
        return kindOf(Words.getAcquire(flag(member, step)), step);
    }

    /** The address of the word that changes when a member posts a step. */
    public long flag(int member, long step) {
        return addresses[member] + SlotLayout.cell(step);
    }

    /** As {@link #kind}, from the value of the step's flag. */
    public static int kindOf(long flag, long step) {
        return flag >>> KIND_BITS == step ? (int) flag & ((1 << KIND_BITS) - 1) : NOT_POSTED;
    }

    /** Whether a member's step, which has been posted, belongs to this very call. */
    public boolean shows(int member, long step, long sequence, long signature, long count) {
        long cell = addresses[member] + SlotLayout.cell(step);
        return ((Words.get(cell + SEQUENCE) ^ sequence)
                        | (Words.get(cell + SIGNATURE) ^ signature)
                        | (Words.get(cell + COUNT) ^ count))
                == 0;
    }

    public long signature(int member, long step) {
        return Words.get(addresses[member] + SlotLayout.cell(step) + SIGNATURE);
    }

    public long count(int member, long step) {
        return Words.get(addresses[member] + SlotLayout.cell(step) + COUNT);
    }

    public long sequence(int member, long step) {
        return Words.get(addresses[member] + SlotLayout.cell(step) + SEQUENCE);
    }

    /** The last step that this rank has consumed. */
    public long consumed() {
        return consumed;
    }

    public long consumedBy(int member) {
        return Words.getAcquire(addresses[member] + CONSUMED);
    }

    /** Lets the members write over this step and all before it. */
    public void consume(long step) {
        consumeQuietly(step);
        noteNews();
    }

    /**
     * As {@link #consume}, but wakes nobody. It is for the last step of a call that waited for all members: any that
     * this step holds up is in a later call, and is woken when this rank posts its next call.
     */
    public void consumeQuietly(long step) {
        consumed = step;
        Words.putRelease(addresses[rank] + CONSUMED, step);
    }

    /** Whether a member sleeps, and may have missed what was posted. If so, it is woken with the rank's other peers. */
    public boolean anyAsleep() {
        Words.fenceStores();
        for (ShmLink link : peers) {
            if (link.isPeerAsleep()) {
                noteNews();
                return true;
            }
        }
        return false;
    }

    /** Has the rank wake the members that sleep, when it next wakes its peers. */
    public void noteNews() {
        for (ShmLink link : peers) {
            link.noteNews();
        }
    }

    /** Where in this rank's shared heap some memory lies, or -1 if the members cannot map it. */
    public long offsetToLend(Memory memory) {
        SharedBlock block = memory.shared();
        if (block == null || block.heapId() != hub.heap().id()) {
            return -1;
        }
        return block.fileOffset() + memory.address() - block.address();
    }

    /** Returns the address here of what a member lends, or zero if the member is gone. */
    public long borrow(int member, long offset, long bytes) {
        ShmLink link = links[member];
        try {
            return link == null || link.isClosed()
                    ? 0
                    : link.peerMemory().covering(offset, bytes).address() + offset;
        } catch (IOException e) {
            throw new UncheckedIOException("cannot map the buffer of rank " + member, e);
        }
    }

    /** Takes back what this rank has lent. It is a full fence, so the caller may then change the memory. */
    public void withdraw() {
        Words.putFenced(addresses[rank] + WITHDRAWN, 1);
    }

    /** Whether a member's loan may be read, and all that has been read of it so far was right. */
    public boolean stillLends(int member) {

        ShmLink link = links[member];
        return link != null
                && !link.isClosed()
                && !link.isSeveredByPeer()
                && Words.getAfterReads(addresses[member] + WITHDRAWN) == 0;
    }
}
