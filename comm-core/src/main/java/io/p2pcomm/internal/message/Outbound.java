package io.p2pcomm.internal.message;

import io.p2pcomm.internal.memory.Memory;
import io.p2pcomm.internal.memory.SharedBlock;
import io.p2pcomm.internal.transport.Frame;
import io.p2pcomm.internal.transport.Link;
import java.util.ArrayDeque;

/** The sends to one peer: chooses each one's way from {@link Wire}, and keeps within the peer's credit. */
final class Outbound {
    private static final int EAGER_BYTES = 128 << 10;

    /** From this size, lending mappable memory saves more than its two extra frames cost. */
    private static final int LEND_BYTES = 16 << 10;

    /** From this size, the kernel's one copy from process to process beats the two through a ring. */
    private static final int LEND_ADDRESS_BYTES = 256 << 10;

    /**
     * Past this size each reader of a loan fetches it from main memory, while a ring fetches it once for all of them.
     * That is no gain where its ends have to take turns on a core.
     */
    private static final int STREAM_TO_MANY_BYTES = 4 << 20;

    private final Messenger messenger;
    private final Peer peer;
    private final Link link;
    private final FrameQueue frames;
    private final int window;
    private final int eagerLimit;
    private final IdTable<Send> offered = new IdTable<>();
    private final ArrayDeque<Send> overOfferLimit = new ArrayDeque<>(0);
    private final ArrayDeque<Send> streaming = new ArrayDeque<>(0);
    private final ArrayDeque<Send> leaving = new ArrayDeque<>(0);
    private boolean needsPump;
    private boolean peerReadsProcess;
    private long credit;
    private int taggedOffers;
    private long bytesSent;

    Outbound(Messenger messenger, Peer peer) {
        this.messenger = messenger;
        this.peer = peer;
        this.link = peer.link;
        this.frames = peer.frames;
        this.window = Wire.creditWindow(messenger.worldSize);
        this.eagerLimit = Math.min(Math.min(EAGER_BYTES, window / 4), link.maxPayload());
        this.credit = window;
        this.peerReadsProcess = peer.shm != null;
    }

    long bytesSent() {
        return bytesSent;
    }

    void start(Send send) {
        send.active = true;
        send.lent = false;
        send.sent = 0;
        send.taken = 0;
        peer.transfers++;
        bytesSent += send.bytes;
        if (peer.isIgnored()) {
            // The engine is about to cancel it.
            return;
        }
        if (Mailbox.isTagged(send.context) && (taggedOffers >= Wire.MAX_OFFERS || !overOfferLimit.isEmpty())) {
            overOfferLimit.add(send);
            needsPump = true;
        } else {
            begin(send);
        }
    }

    private void begin(Send send) {
        long cost = send.bytes + Wire.EAGER_OVERHEAD;
        if (!prefersEager(send) || !takeCredit(cost)) {
            offer(send);
            return;
        }
        if (send.memory.isDevice()) {
            send.aim(messenger.devices.staging().download(send), 0, send.bytes);
        }
        if (!frames.isEmpty() || !writeEager(send)) {
            frames.defer(() -> send.active ? writeEager(send) : refund(cost));
        }
    }

    private boolean prefersEager(Send send) {
        if (send.bytes > eagerLimit) {
            return false;
        }
        if (send.memory.isDevice()) {
            return messenger.devices.sendsEagerly(send.bytes);
        }
        // Whether a tagged send waits for its receive must not depend on the kind of memory.
        return send.bytes < LEND_BYTES || Mailbox.isTagged(send.context) || !inSharedHeap(send.memory);
    }

    private boolean lendsAddress(Send send) {
        return peerReadsProcess
                && send.bytes >= LEND_ADDRESS_BYTES
                && (send.content == Link.UNIQUE || send.bytes <= STREAM_TO_MANY_BYTES || messenger.crowded)
                && send.memory.isNative();
    }

    private boolean takeCredit(long cost) {
        if (credit < cost) {
            peer.sweep();
            if (credit < cost) {
                return false;
            }
        }
        credit -= cost;
        return true;
    }

    boolean hasCreditFor(int bytes) {
        return credit >= bytes + Wire.EAGER_OVERHEAD;
    }

    void onSentAtOnce(int bytes) {
        credit -= bytes + Wire.EAGER_OVERHEAD;
        bytesSent += bytes;
    }

    private boolean refund(long cost) {
        credit += cost;
        return true;
    }

    private boolean writeEager(Send send) {
        Frame header =
                frames.header().set(Wire.EAGER, (int) send.bytes, send.context, send.tag, send.signature, send.count);
        if (!link.write(header, send.memory, send.offset, send.content)) {
            return false;
        }
        send.sent = send.bytes;
        finishOnceLeft(send);
        return true;
    }

    private void offer(Send send) {
        offered.add(send);
        taggedOffers += Mailbox.isTagged(send.context) ? 1 : 0;
        long region = Wire.NO_LOAN;
        long regionOffset = 0;
        Memory memory = send.memory;
        if (memory.shared() != null && inSharedHeap(memory)) {
            region = Wire.HEAP;
            regionOffset = memory.shared().fileOffset()
                    + memory.address()
                    - memory.shared().address();
        } else if (lendsAddress(send)) {
            region = Wire.PROCESS;
            regionOffset = memory.address();
        } else if (memory.device() != null && peer.ipc && send.bytes > 0) {
            region = messenger.devices.exports().lend(memory.device(), peer);
            regionOffset = memory.address() - memory.device().address();
        }
        send.lent = region != Wire.NO_LOAN;
        Frame header =
                frames.header().set(Wire.OFFER, Wire.WORDS_BYTES, send.context, send.tag, send.signature, send.count);
        frames.sendWords(header, send.id, send.bytes, region, regionOffset + send.offset);
    }

    private boolean inSharedHeap(Memory memory) {
        SharedBlock block = memory.shared();
        return block != null && peer.shm != null && block.heapId() == peer.shm.ownHeapId();
    }

    void onCredit(long bytes) {
        if (bytes < 0 || bytes > window - credit) {
            throw new ProtocolException("returned " + bytes + " bytes of credit that it never had");
        }
        credit += bytes;
    }

    void onAccept(Frame frame) {
        Send send = offered.find(frame.tag);
        if (send == null) {
            return;
        }
        peerReadsProcess &= (frame.count & Wire.PROCESS_REFUSED) == 0;
        send.peerId = frame.signature;
        send.lent = false;
        if (send.memory.isDevice() && send.bytes > 0) {
            send.feed = messenger.devices.staging().feed(send, peer, (frame.count & Wire.TO_DEVICE) != 0);
        }
        if (send.feed == null || !send.feed.lends()) {
            closeOffer(send);
        }
        streaming.add(send);
        needsPump = true;
    }

    void onTaken(Frame frame) {
        Send send = offered.find(frame.tag);
        if (send == null) {
            return;
        }
        if (frame.count < 0 || frame.count > (send.lent ? send.bytes : send.sent) - send.taken) {
            throw new ProtocolException("took " + frame.count + " bytes that were not lent");
        }
        send.taken += frame.count;
        if (send.feed != null) {
            send.feed.onTaken();
        }
        if (send.taken == send.bytes) {
            frames.send(Wire.CONFIRM, frame.signature, 0, 0);
            finish(send);
        }
    }

    int pump() {
        return needsPump ? pumpQueues() : 0;
    }

    private int pumpQueues() {
        int work = 0;
        while (!leaving.isEmpty() && link.passed(leaving.element().mark)) {
            Send send = leaving.remove();
            if (send.active) {
                finish(send);
            }
            work++;
        }
        while (!overOfferLimit.isEmpty() && taggedOffers < Wire.MAX_OFFERS) {
            Send send = overOfferLimit.remove();
            if (send.active) {
                begin(send);
            }
            work++;
        }
        if (!streaming.isEmpty()) {
            work += stream(streaming.element());
        }
        needsPump = !leaving.isEmpty() || !overOfferLimit.isEmpty() || !streaming.isEmpty();
        return work;
    }

    private int stream(Send send) {
        if (!send.active) {
            streaming.remove();
            return 1;
        }
        DeviceFeed feed = send.feed;
        boolean moved = feed != null ? feed.pump() : writeData(send, send.memory, send.offset + send.sent, send.bytes);
        if (send.sent == send.bytes && (moved || feed != null)) {
            streaming.remove();
            if (feed == null || !feed.lends()) {
                finishOnceLeft(send);
            }
        }
        return moved ? 1 : 0;
    }

    /** Writes the next frame of a send, up to the message offset {@code end}. */
    boolean writeData(Send send, Memory source, long sourceOffset, long end) {
        int length = (int) Math.min(end - send.sent, link.maxPayload());
        Frame header = frames.header().set(Wire.DATA, length, 0, send.peerId, 0, send.sent);
        if (!frames.tryWrite(header, source, sourceOffset, send.feed == null ? send.content : Link.UNIQUE)) {
            return false;
        }
        send.sent += length;
        return true;
    }

    private void finishOnceLeft(Send send) {
        send.mark = link.mark();
        if (link.passed(send.mark)) {
            finish(send);
        } else {
            leaving.add(send);
            needsPump = true;
        }
    }

    private void finish(Send send) {
        end(send);
        send.owner.finished(send);
    }

    /** Stops reading the send's memory. The queues drop it when they come to it, so it must not be used again. */
    void cancel(Send send) {
        if (send.sent > 0) {
            link.copyUnsent();
        }
        end(send);
    }

    private void end(Send send) {
        send.active = false;
        peer.transfers--;
        if (send.id != IdTable.NONE) {
            closeOffer(send);
        }
        DeviceFeed feed = send.feed;
        if (feed != null) {
            send.feed = null;
            feed.close();
        }
    }

    private void closeOffer(Send send) {
        offered.remove(send);
        taggedOffers -= Mailbox.isTagged(send.context) ? 1 : 0;
    }
}
