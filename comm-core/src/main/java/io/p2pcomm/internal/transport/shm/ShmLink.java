package io.p2pcomm.internal.transport.shm;

import static io.p2pcomm.internal.transport.shm.HubLayout.NO_SLOT;
import static io.p2pcomm.internal.transport.shm.HubLayout.NUMBER_SHIFT;
import static io.p2pcomm.internal.transport.shm.HubLayout.SLOT_SHIFT;

import io.p2pcomm.internal.jit.NotInlined;
import io.p2pcomm.internal.memory.Memory;
import io.p2pcomm.internal.memory.SharedBlock;
import io.p2pcomm.internal.transport.Frame;
import io.p2pcomm.internal.transport.FrameSink;
import io.p2pcomm.internal.transport.Link;
import io.p2pcomm.internal.transport.PeerMemory;
import io.p2pcomm.internal.transport.SharedRing;
import io.p2pcomm.internal.transport.Words;
import java.lang.invoke.VarHandle;
import org.jspecify.annotations.Nullable;

/** A channel in this rank's hub for writing, and one in the peer's for reading. See {@link HubLayout}. */
public final class ShmLink implements Link, SharedRing {
    /** The longest payload that lies in its frame's cell. */
    public static final int INLINE_BYTES = HubLayout.INLINE_BYTES;

    private final Hub hub;
    private final HubLayout layout;
    private final Words own;
    private final long out;
    private final int[] slotOfCell;
    private long written;
    private long reclaimed;
    private int slotsHeld;

    private final PeerHeap peerHeap;
    private final HubLayout peerLayout;
    private final long peerHub;
    private final Words peer;
    private final long in;
    private final Frame incoming = new Frame();
    private long read;
    private @Nullable FrameSink sink;

    private boolean hasNews;
    private boolean closed;

    ShmLink(Hub hub, long out, PeerHeap peerHeap, HubLayout peerLayout, long peerHub, long in) {
        this.hub = hub;
        this.layout = hub.layout();
        this.own = hub.words();
        this.out = out;
        this.slotOfCell = new int[layout.cells()];
        this.peerHeap = peerHeap;
        this.peerLayout = peerLayout;
        this.peerHub = peerHub;
        this.peer = new Words(peerHub, peerLayout.bytes());
        this.in = in;
    }

    @Override
    public SharedRing ring() {
        return this;
    }

    @Override
    public PeerMemory peerMemory() {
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
    @NotInlined
    public boolean write(Frame frame, Memory payload, long offset, long content) {
        if (frame.length <= INLINE_BYTES) {
            return writeInline(frame, payload, offset);
        }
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

    @Override
    public boolean writeInline(Frame frame, Memory payload, long offset) {
        if (!hasFreeCell()) {
            return false;
        }
        payload.copyTo(offset, out + layout.cell(written) + Frame.HEADER_BYTES, frame.length);
        publish(frame, NO_SLOT);
        return true;
    }

    @NotInlined
    private void publish(Frame frame, int slot) {
        long cell = out + layout.cell(written);
        slotOfCell[(int) written & (slotOfCell.length - 1)] = slot;
        frame.writeWords(own, cell);
        own.putRelease(cell, firstWord(frame, slot, ++written));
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
    @NotInlined
    void reclaim() {
        if (reclaimed < written) {
            reclaimUpTo(Math.min(written, own.getAcquire(out + HubLayout.CONSUMED)));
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
    @NotInlined
    public boolean poll() {
        FrameSink reader = sink;
        if (reader == null) {
            return false;
        }
        long cell = in + peerLayout.cell(read);
        long first = peer.getAcquire(cell);
        if (!isNext(first)) {
            return false;
        }
        incoming.read(peer, first, cell);
        int slot = (int) (first >>> SLOT_SHIFT) & 0xff;
        if (slot == NO_SLOT && incoming.length <= INLINE_BYTES) {
            reader.onFrame(incoming, Memory.ANYWHERE, cell + Frame.HEADER_BYTES);
        } else {
            readSlot(reader, slot);
        }
        consume();
        return true;
    }

    @Override
    @NotInlined
    public boolean awaitFrame(int looks) {
        long cell = in + peerLayout.cell(read);
        for (int left = sink == null ? 0 : looks; left > 0; left--) {
            if (isNext(peer.getAcquire(cell))) {
                return true;
            }
        }
        return false;
    }

    @Override
    public int peekLength() {
        return Frame.lengthIn(peer.get(in + peerLayout.cell(read)));
    }

    @Override
    public long peekInline(Frame expected) {
        long cell = in + peerLayout.cell(read);
        boolean same = peer.get(cell) == firstWord(expected, NO_SLOT, read + 1) && expected.equalsWordsAt(peer, cell);
        return same ? cell + Frame.HEADER_BYTES : NOWHERE;
    }

    @Override
    public void consume() {
        peer.putRelease(in + HubLayout.CONSUMED, ++read);
        hasNews = true;
    }

    private boolean isNext(long firstWord) {
        return firstWord >>> NUMBER_SHIFT == (read + 1) << NUMBER_SHIFT >>> NUMBER_SHIFT;
    }

    private void readSlot(FrameSink reader, int slot) {
        if (slot >= peerLayout.slots() || incoming.length > peerLayout.slotBytes()) {
            sink = null;
            reader.onEnd(FrameSink.Ending.BROKEN, "it wrote a frame of " + incoming.length + " bytes in slot " + slot);
            return;
        }
        reader.onFrame(incoming, Memory.ANYWHERE, peerHub + peerLayout.slot(slot));
        VarHandle.acquireFence();
        if (peer.getAcquire(in + HubLayout.SEVERED) != 0) {
            sink = null;
            reader.onEnd(FrameSink.Ending.SEVERED, "");
        }
    }

    @Override
    public boolean peerNeedsWaking() {
        if (!hasNews || closed) {
            return false;
        }
        hasNews = false;
        long flag = peerHub + HubLayout.SLEEPING;
        if (peer.getAcquire(flag) == 0) {
            return false;
        }
        // This may clear the flag of a later sleep, which the wake-up that follows ends as well.
        peer.putFenced(flag, 0);
        return true;
    }

    /** Takes back the slots that the peer has not read, and tells it so, in case it only stopped for a while. */
    @Override
    public void sever() {
        own.putFenced(out + HubLayout.SEVERED, 1);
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
