package io.p2pcomm.internal.message;

import io.p2pcomm.internal.memory.DeviceMemory;
import io.p2pcomm.internal.memory.Memory;
import io.p2pcomm.internal.memory.NativeLoops;
import io.p2pcomm.internal.memory.SharedBlock;
import io.p2pcomm.internal.message.staging.DeviceFeed;
import io.p2pcomm.internal.message.staging.DevicePath;
import io.p2pcomm.internal.message.staging.Download;
import io.p2pcomm.internal.message.wire.FrameQueue;
import io.p2pcomm.internal.message.wire.ProtocolException;
import io.p2pcomm.internal.message.wire.SendCredit;
import io.p2pcomm.internal.message.wire.Wire;
import io.p2pcomm.internal.transport.Frame;
import io.p2pcomm.internal.transport.Link;
import java.util.ArrayDeque;

/**
 * The sends to one peer. It carries each through one of the protocols in {@link Wire}, by the size rules of
 * {@link ProtocolChoice} and within the peer's credit.
 */
final class Outbound {
    private final Link link;
    private final FrameQueue frames;
    private final DevicePath device;
    private final ActiveTransfers transfers;
    private final SendCredit credit;
    private final ProtocolChoice choice;

    /** Sends that wait for the peer to accept them, or to take what they lend. */
    private final IdTable<Send> offered = new IdTable<>();

    /** Tagged sends that have not begun, because the peer already holds {@link #offerLimit} offers. */
    private final ArrayDeque<Send> overOfferLimit = new ArrayDeque<>(0);

    /** Accepted sends. Only the first one writes. */
    private final ArrayDeque<Send> streaming = new ArrayDeque<>(0);

    /** Sends that are written whole, but whose memory the link still reads. */
    private final ArrayDeque<Send> leaving = new ArrayDeque<>(0);

    private boolean needsPump;
    private int taggedOffers;
    private long offerLimit = Wire.FIRST_OFFER_LIMIT;
    private long bytesSent;
    private long uploadCredit = Wire.UPLOAD_WINDOW;

    /** @param crowded whether this host has more ranks than cores */
    Outbound(
            Link link,
            FrameQueue frames,
            DevicePath device,
            ActiveTransfers transfers,
            SendCredit credit,
            NativeLoops loops,
            boolean crowded) {
        this.link = link;
        this.frames = frames;
        this.device = device;
        this.transfers = transfers;
        this.credit = credit;
        this.choice = new ProtocolChoice(link, device, loops, credit.longestMessage(), crowded);
    }

    long bytesSent() {
        return bytesSent;
    }

    int waitingSends() {
        return taggedOffers + overOfferLimit.size();
    }

    void start(Send send) {
        transfers.begin(send);
        send.lent = false;
        send.accepted = false;
        send.sent = 0;
        send.taken = 0;
        bytesSent += send.bytes;
        if (frames.isClosed()) {
            // The engine is about to cancel it.
            return;
        }
        if (Mailbox.isTagged(send.context) && (taggedOffers >= offerLimit || !overOfferLimit.isEmpty())) {
            overOfferLimit.add(send);
            needsPump = true;
        } else {
            begin(send);
        }
    }

    private void begin(Send send) {
        long hostRegion = choice.hostRegionToLend(send);
        if (hostRegion != Wire.NO_LOAN || !choice.prefersEager(send) || !takeCredit(send.bytes)) {
            offer(send, hostRegion);
            return;
        }
        if (send.memory.isDevice() && send.bytes == 0) {
            send.aim(Memory.EMPTY, 0, 0);
        } else if (send.memory.isDevice()) {
            send.download = device.download(send.memory.slice(send.offset, send.bytes), send.content);
        }
        if (!frames.isEmpty() || !writeEager(send)) {
            // The owner may aim a cancelled send elsewhere before the queue comes to it.
            long paidFor = send.bytes;
            frames.defer(() -> send.active ? writeEager(send) : refund(paidFor));
        }
    }

    private boolean takeCredit(long bytes) {
        if (!credit.covers(bytes)) {
            // The peer may have returned credit in a frame that is still unread.
            link.drain();
            if (!credit.covers(bytes)) {
                return false;
            }
        }
        credit.spend(bytes);
        return true;
    }

    /** Whether a {@code Shortcut} may write an eager message, which must not pass a send that has yet to begin. */
    boolean allowsAtOnce(int bytes) {
        return bytes <= choice.eagerLimit && credit.covers(bytes) && (!needsPump || overOfferLimit.isEmpty());
    }

    /** Accounts for an eager message that a {@code Shortcut} has written. */
    void onSentAtOnce(int bytes) {
        credit.spend(bytes);
        bytesSent += bytes;
    }

    private boolean refund(long bytes) {
        credit.refund(bytes);
        return true;
    }

    private boolean writeEager(Send send) {
        if (send.download != null) {
            Memory downloaded = send.download.poll();
            if (downloaded == null) {
                return false;
            }
            send.download = null;
            send.aim(downloaded, 0, send.bytes);
        }
        Frame header =
                frames.header().set(Wire.EAGER, (int) send.bytes, send.context, send.tag, send.signature, send.count);
        if (!link.write(header, send.memory, send.offset, send.content)) {
            return false;
        }
        send.sent = send.bytes;
        finishOnceLeft(send);
        return true;
    }

    private void offer(Send send, long hostRegion) {
        offered.add(send);
        taggedOffers += Mailbox.isTagged(send.context) ? 1 : 0;
        long region = hostRegion;
        long regionOffset = 0;
        Memory memory = send.memory;
        SharedBlock block = memory.shared();
        DeviceMemory onDevice = memory.device();
        if (block != null && region == Wire.HEAP) {
            regionOffset = block.fileOffset() + memory.address() - block.address();
        } else if (region == Wire.PROCESS) {
            regionOffset = memory.address();
        } else if (onDevice != null && send.bytes > 0 && !memory.isConcatenation()) {
            region = device.lend(onDevice);
            regionOffset = memory.address() - onDevice.address();
        }
        send.lent = region != Wire.NO_LOAN;
        Frame header = frames.header().set(Wire.OFFER, 0, send.context, send.tag, send.signature, send.count);
        frames.sendLoan(header, send.id, send.bytes, region, regionOffset + send.offset);
    }

    void onCredit(Frame frame) {
        credit.onReturned(frame.count);
        offerLimit = Math.max(offerLimit, frame.tag);
    }

    void onAccept(Frame frame) {
        Send send = offered.find(frame.tag);
        if (send == null) {
            return;
        }
        if (send.accepted) {
            throw new ProtocolException("accepted a message twice");
        }
        if ((frame.count & Wire.PROCESS_REFUSED) != 0) {
            choice.stopLendingAddresses();
        }
        send.accepted = true;
        // See Wire.ACCEPT for what the header's fields stand for here.
        send.peerId = frame.signature;
        send.reader = frame.context;
        send.lent = false;
        if (!needsFeed(send)) {
            closeOffer(send);
        }
        streaming.add(send);
        needsPump = true;
    }

    private static boolean needsFeed(Send send) {
        return send.memory.isDevice() && send.bytes > 0;
    }

    void onUploaded(long bytes) {
        if (bytes < 0 || bytes > Wire.UPLOAD_WINDOW - uploadCredit) {
            throw new ProtocolException("uploaded " + bytes + " bytes that were not sent");
        }
        uploadCredit += bytes;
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

    /** Advances the sends that wait in a queue, and returns how much was done. */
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
        while (!overOfferLimit.isEmpty() && taggedOffers < offerLimit) {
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
        if (send.feed == null && needsFeed(send) && !startFeed(send)) {
            return 0;
        }
        DeviceFeed feed = send.feed;
        boolean moved = feed != null ? pumpFeed(send, feed) : writeData(send);
        if (send.sent == send.bytes && (moved || feed != null)) {
            streaming.remove();
            if (feed == null || !feed.lends()) {
                finishOnceLeft(send);
            }
        }
        return moved ? 1 : 0;
    }

    private boolean startFeed(Send send) {
        send.feed = device.feed(send.memory.slice(send.offset, send.bytes), send.peerId, send.reader);
        if (send.feed != null && !send.feed.lends()) {
            closeOffer(send);
        }
        return send.feed != null;
    }

    private boolean pumpFeed(Send send, DeviceFeed feed) {
        boolean moved =
                feed.pump((at, remaining, chunk, offset) -> tryWrite(send, at, remaining, chunk, offset, Link.UNIQUE));
        send.sent = feed.sent();
        return moved;
    }

    private boolean writeData(Send send) {
        int written =
                tryWrite(send, send.sent, send.bytes - send.sent, send.memory, send.offset + send.sent, send.content);
        if (written == FrameQueue.NO_ROOM) {
            return false;
        }
        send.sent += written;
        return true;
    }

    private int tryWrite(Send send, long messageOffset, long remaining, Memory source, long offset, long content) {
        boolean toDevice = send.reader != Wire.TO_HOST;
        if (toDevice && uploadCredit < Frame.MAX_PAYLOAD) {
            return FrameQueue.NO_ROOM;
        }
        int written = frames.tryWriteData(send.peerId, toDevice, messageOffset, remaining, source, offset, content);
        if (toDevice && written > 0) {
            uploadCredit -= written;
        }
        return written;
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
        transfers.end(send);
        if (send.id != Transfer.NO_ID) {
            closeOffer(send);
        }
        Download download = send.download;
        if (download != null) {
            send.download = null;
            download.stop();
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
