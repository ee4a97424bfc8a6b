package io.p2pcomm.internal.transport.shm;

import io.p2pcomm.internal.memory.Copier;
import io.p2pcomm.internal.memory.Memory;
import io.p2pcomm.internal.memory.NativeLoops;
import io.p2pcomm.internal.memory.SharedBlock;
import io.p2pcomm.internal.memory.Words;
import io.p2pcomm.internal.os.Linux;
import io.p2pcomm.internal.transport.Link;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** This rank's side of {@link HubLayout}: makes the links to local peers, and shares the slots among them. */
public final class Hub implements AutoCloseable {
    /** While messages are lent, one in so many is pushed all the same, or no store would ever be timed. */
    private static final int PUSH_EVERY = 32;

    /** Communicators beyond so many go by messages, so that a rank's shared memory stays bounded. */
    private static final int MAX_RINGS = 32;

    private final SharedHeap heap;
    private final HubLayout layout;
    private final SharedBlock block;
    private final Copier copier;

    private final List<ShmLink> links = new ArrayList<>();
    private final List<SharedBlock> rings = new ArrayList<>();
    private final int[] readers;
    private final long[] contents;
    private final long[] offsets;
    private int nextSlot;
    private long loans;

    private Hub(SharedHeap heap, HubLayout layout, NativeLoops loops) throws IOException {
        this.heap = heap;
        this.copier = Copier.toPeers(loops);

        this.layout = layout;
        this.block = heap.allocate(layout.bytes());
        this.readers = new int[layout.slots()];
        this.contents = new long[layout.slots()];
        this.offsets = new long[layout.slots()];
        Words.putRelease(block.address() + HubLayout.ID, heap.id());
    }

    /** Creates a heap and the hub in it, with smaller rings if memory is short. */
    public static Hub create(long id, int localRanks, NativeLoops loops) throws IOException {
        SharedHeap heap = new SharedHeap(id);
        for (HubLayout layout = HubLayout.preferred(localRanks); ; layout = layout.halved()) {
            try {
                return new Hub(heap, layout, loops);
            } catch (IOException e) {
                if (!layout.canShrink()) {
                    heap.close();
                    throw e;
                }
            }
        }
    }

    public SharedHeap heap() {
        return heap;
    }

    /** Copies what peers read next. */
    public Copier copier() {
        return copier;
    }

    /** Returns a ring of slots for a communicator of so many members, or null if there is none to spare. */
    @Nullable
    SharedBlock allocateRing(int members) {
        try {
            SharedBlock ring = rings.size() < MAX_RINGS ? heap.allocate(SlotLayout.ringBytes(members)) : null;
            if (ring != null) {
                rings.add(ring);
            }
            return ring;
        } catch (IOException _) {
            return null;
        }
    }

    void freeRing(SharedBlock ring) {
        rings.removeIf(each -> each.address() == ring.address());
        heap.free(ring);
    }

    public HubLayout layout() {
        return layout;
    }

    /** Takes over the open file of a peer's hub, and checks by its id that this really is the peer's memory. */
    public ShmLink connect(String path, int fd, long peerId, HubLayout peerLayout, int localRank, int peerLocalRank)
            throws IOException {
        PeerHeap peerHeap = new PeerHeap(path, fd);
        try {
            long peerHub = peerHeap.map(0, peerLayout.bytes()).address();
            if (Words.getAcquire(peerHub + HubLayout.ID) != peerId || localRank >= peerLayout.channels()) {
                throw new IOException(path + " is not the peer's memory");
            }
            long out = block.address() + layout.channel(peerLocalRank);
            ShmLink link =
                    new ShmLink(this, out, peerHeap, peerLayout, peerHub, peerHub + peerLayout.channel(localRank));
            links.add(link);
            return link;
        } catch (IOException e) {
            peerHeap.close();
            throw e;
        }
    }

    /** Tells peers whether they have to wake this rank. A full fence, so the rings can be checked once more after it. */
    public void sleeping(boolean sleeping) {
        Words.putFenced(block.address() + HubLayout.SLEEPING, sleeping ? 1 : 0);
    }

    /** Returns a slot that holds the bytes, until {@link #release}; or {@code NO_SLOT} if all are being read. */
    int fill(Memory payload, long offset, int length, long content) {
        int slot = content == Link.UNIQUE ? HubLayout.NO_SLOT : find(content, offset);
        if (slot == HubLayout.NO_SLOT) {
            slot = freeSlot();
            if (slot == HubLayout.NO_SLOT) {
                return slot;
            }
            copier.copy(payload, offset, Memory.ANYWHERE, block.address() + layout.slot(slot), length);
            contents[slot] = content;
            offsets[slot] = offset;
        }
        readers[slot]++;
        return slot;
    }

    /** See {@link Link#prefersPush}. A borrower that is far away loads slowly, and then slows the lender's next stores. */
    boolean prefersPush(long bytes) {
        return copier.choosesStores()
                && (copier.readersAreFar(Math.min(bytes, layout.slotBytes())) || ++loans % PUSH_EVERY == 0);
    }

    void release(int slot) {
        readers[slot]--;
    }

    private int find(long content, long offset) {
        for (int slot = 0; slot < contents.length; slot++) {
            if (contents[slot] == content && offsets[slot] == offset) {
                return slot;
            }
        }
        return HubLayout.NO_SLOT;
    }

    /** Goes round the slots in turn, so that bytes stay as long as possible for a peer that lags. */
    private int freeSlot() {
        if (readers[nextSlot] > 0) {
            for (int i = 0; i < links.size(); i++) {
                links.get(i).reclaim();
            }
        }
        for (int tried = 0; tried < readers.length; tried++) {
            int slot = nextSlot;
            nextSlot = slot + 1 == readers.length ? 0 : slot + 1;
            if (readers[slot] == 0) {
                return slot;
            }
        }
        return HubLayout.NO_SLOT;
    }

    /** Leaves the pages as they are: a slower peer may still have frames to read in them. */
    @Override
    public void close() {
        links.forEach(ShmLink::close);
        rings.forEach(ring -> Linux.unmap(ring.address(), ring.bytes()));
        Linux.unmap(block.address(), block.bytes());
        heap.close();
    }
}
