package io.p2pcomm.internal.transport.shm;

import static io.p2pcomm.internal.transport.shm.HubLayout.NO_SLOT;
import static io.p2pcomm.internal.transport.shm.HubLayout.NUMBER_SHIFT;
import static io.p2pcomm.internal.transport.shm.HubLayout.SLOT_SHIFT;

import io.p2pcomm.internal.memory.Memory;
import io.p2pcomm.internal.memory.SharedBlock;
import io.p2pcomm.internal.memory.Words;
import io.p2pcomm.internal.transport.Frame;
import io.p2pcomm.internal.transport.FrameSink;
import io.p2pcomm.internal.transport.Link;
import io.p2pcomm.internal.transport.SharedRing;
import org.jspecify.annotations.Nullable;

/** A channel in this rank's hub for writing, and one in the peer's for reading. See {@link HubLayout}. */
public final class ShmLink implements Link, SharedRing {
    private static final int INLINE_BYTES = HubLayout.INLINE_BYTES;

    /** A peer that waits for a free cell has a whole ring unread here, so waking it after every few is soon enough. */
    private static final int CELLS_PER_WAKING = 4;

    private final Hub hub;
    private final HubLayout layout;
    private final long out;
    private final int[] slotOfCell;
    private long written;
    private long reclaimed;
    private int slotsHeld;

    private final PeerHeap peerHeap;
    private final HubLayout peerLayout;
    private final long peerHub;
    private final long in;
    private final Frame incoming = new Frame();
    private long read;
    private @Nullable FrameSink sink;

    private boolean hasNews;
    private boolean closed;

    ShmLink(Hub hub, long out, PeerHeap peerHeap, HubLayout peerLayout, long peerHub, long in) {
        this.hub = hub;
        this.layout = hub.layout();
        this.out = out;
        this.slotOfCell = new int[layout.cells()];
        this.peerHeap = peerHeap;
        this.peerLayout = peerLayout;
        this.peerHub = peerHub;
        this.in = in;
    }

    @Override
    public SharedRing ring() {
        return this;
    }

    @Override
    public PeerHeap peerMemory() {
        return peerHeap;
    }

    @Override
    public boolean peerCanMap(SharedBlock block) {
        return block.heapId() == hub.heap().id();
    }

    @Override
    public boolean prefersPush(long bytes) {
        return hub.prefersPush(bytes);
    }

    @Override
    public String name() {
        return "shm";
    }

    @Override
    public int maxPayload() {
        return layout.slotBytes();
    }

    @Override
    public void open(FrameSink sink) {
        this.sink = sink;
    }

    @Override
    public boolean write(Frame frame, Memory payload, long offset, long content) {
        if (frame.length <= INLINE_BYTES) {
            return writeInline(frame, payload, offset);
        }
        return writeInSlot(frame, payload, offset, content);
    }

    private boolean writeInSlot(Frame frame, Memory payload, long offset, long content) {
        if (slotsHeld == HubLayout.SLOTS_PER_CHANNEL) {
            reclaim();
        }
        int slot = slotsHeld < HubLayout.SLOTS_PER_CHANNEL && hasFreeCell()
                ? hub.fill(payload, offset, frame.length, content)
                : NO_SLOT;
        if (slot == NO_SLOT) {
            return false;
        }
        slotsHeld++;
        publish(frame, slot);
        return true;
    }

    private boolean writeInline(Frame frame, Memory payload, long offset) {
        if (!hasFreeCell()) {
            return false;
        }
        payload.copyTo(offset, out + layout.cell(written) + Frame.HEADER_BYTES, frame.length);
        publish(frame, NO_SLOT);
        return true;
    }

    private void publish(Frame frame, int slot) {
        long cell = out + layout.cell(written);
        slotOfCell[(int) written & (slotOfCell.length - 1)] = slot;
        frame.writeWords(cell);
        // A release, so that the peer which sees this word also sees the header and the payload.
        Words.putRelease(cell, firstWord(frame, slot, ++written));
        hasNews = true;
    }

    private static long firstWord(Frame frame, int slot, long number) {
        return frame.kindAndLength() | (long) slot << SLOT_SHIFT | number << NUMBER_SHIFT;
    }

    private boolean hasFreeCell() {
        if (written - reclaimed == slotOfCell.length) {
            reclaim();
        }
        return written - reclaimed < slotOfCell.length;
    }

    /** Takes back the cells and slots that the peer has read. Costs a cache miss, so it waits until they are needed. */
    void reclaim() {
        if (reclaimed < written) {
            reclaimUpTo(Math.min(written, Words.getAcquire(out + HubLayout.CONSUMED)));
        }
    }

    private void reclaimUpTo(long end) {
        for (; reclaimed < end; reclaimed++) {
            int slot = slotOfCell[(int) reclaimed & (slotOfCell.length - 1)];
            if (slot != NO_SLOT) {
                hub.release(slot);
                slotsHeld--;
            }
        }
    }

    @Override
    public boolean poll() {
        FrameSink reader = sink;
        if (reader == null) {
            return false;
        }
        long cell = in + peerLayout.cell(read);
        long first = Words.getAcquire(cell);
        if (!isNext(first)) {
            return false;
        }
        incoming.read(first, cell);
        int slot = (int) (first >>> SLOT_SHIFT) & 0xff;
        if (slot == NO_SLOT && incoming.length <= INLINE_BYTES) {
            reader.onFrame(incoming, Memory.ANYWHERE, cell + Frame.HEADER_BYTES);
        } else {
            readSlot(reader, slot);
        }
        consume();
        hasNews = true;
        return true;
    }

    @Override
    public long nextFlag() {
        return in + peerLayout.cell(read);
    }

    @Override
    public int lengthOfNext(long flag) {
        return sink != null && isNext(flag) ? Frame.lengthIn(flag) : -1;
    }

    @Override
    public boolean take(Frame expected, Memory into) {
        long cell = in + peerLayout.cell(read);
        long first = Words.getAcquire(cell);
        int length = expected.length;
        int slot = length <= INLINE_BYTES ? NO_SLOT : (int) (first >>> SLOT_SHIFT) & 0xff;
        if (first != firstWord(expected, slot, read + 1) || !expected.equalsWordsAt(cell)) {
            return false;
        }
        if (length <= INLINE_BYTES) {
            into.copyFrom(cell + Frame.HEADER_BYTES, 0, length);
        } else if (!copySlot(slot, length, into)) {
            return false;
        }
        consume();
        hasNews |= slot != NO_SLOT || read % CELLS_PER_WAKING == 0;
        return true;
    }

    private boolean copySlot(int slot, int length, Memory into) {
        if (!isSlot(slot, length)) {
            return false;
        }
        into.copyFrom(peerHub + peerLayout.slot(slot), 0, length);
        return !isSeveredByPeer();
    }

    private boolean isSlot(int slot, int length) {
        return slot < peerLayout.slots() && length <= peerLayout.slotBytes();
    }

    private void consume() {
        // A release, so that the reads of the cell and its slot are over before the peer writes there again.
        Words.putRelease(in + HubLayout.CONSUMED, ++read);
    }

    private boolean isNext(long firstWord) {
        return firstWord >>> NUMBER_SHIFT == (read + 1) << NUMBER_SHIFT >>> NUMBER_SHIFT;
    }

    private void readSlot(FrameSink reader, int slot) {
        if (!isSlot(slot, incoming.length)) {
            sink = null;
            reader.onEnd(FrameSink.Ending.BROKEN, "it wrote a frame of " + incoming.length + " bytes in slot " + slot);
            return;
        }
        reader.onFrame(incoming, Memory.ANYWHERE, peerHub + peerLayout.slot(slot));
        if (isSeveredByPeer()) {
            sink = null;
            reader.onEnd(FrameSink.Ending.SEVERED, "");
        }
    }

    /** Whether the peer has given this rank up, so that what was read of its memory before this may be wrong. */
    boolean isSeveredByPeer() {
        return Words.getAfterReads(in + HubLayout.SEVERED) != 0;
    }

    boolean isClosed() {
        return closed;
    }

    /** Notes a write outside the channel that the peer may be asleep for. */
    void noteNews() {
        hasNews = true;
    }

    /** Call after a full fence. */
    boolean isPeerAsleep() {
        return !closed && Words.getAcquire(peerHub + HubLayout.SLEEPING) != 0;
    }

    @Override
    public boolean hasNews() {
        return hasNews;
    }

    @Override
    public boolean peerNeedsWaking() {
        if (!hasNews) {
            return false;
        }
        hasNews = false;
        if (!isPeerAsleep()) {
            return false;
        }
        // This may clear the flag of a later sleep, which the wake-up that follows ends as well.
        Words.putFenced(peerHub + HubLayout.SLEEPING, 0);
        return true;
    }

    /** Takes back the slots that the peer has not read, and tells it so, in case it only stopped for a while. */
    @Override
    public void sever() {
        // Fenced, so that a peer which reads bytes that were written over afterwards also sees this.
        Words.putFenced(out + HubLayout.SEVERED, 1);
        reclaimUpTo(written);
    }

    @Override
    public void close() {
        if (!closed) {
            closed = true;
            sink = null;
            peerHeap.close();
        }
    }
}
