package io.p2pcomm.internal.message;

import io.p2pcomm.internal.memory.Memory;
import io.p2pcomm.internal.memory.Pending;
import io.p2pcomm.internal.os.ProcessMemory;
import io.p2pcomm.internal.transport.Frame;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** The offered messages from one peer, from their match to their end: takes their data, or copies what is lent. */
final class InboundRendezvous {
    /** How much of a loan is copied before the links get another turn. */
    private static final long COPY_BYTES = 16 << 20;

    private final Messenger messenger;
    private final Peer peer;
    private final Inbound inbound;
    private final @Nullable ProcessMemory process;
    private final IdTable<Receive> receives = new IdTable<>();
    private final ArrayDeque<Loan> loans = new ArrayDeque<>(0);
    private final ArrayDeque<Loan> spareLoans = new ArrayDeque<>(0);
    private final List<Receive> uploading = new ArrayList<>(0);
    private boolean needsPump;

    InboundRendezvous(Messenger messenger, Peer peer, Inbound inbound) {
        this.messenger = messenger;
        this.peer = peer;
        this.inbound = inbound;
        this.process = peer.shm == null ? null : peer.shm.peerHeap().process();
    }

    void begin(Receive receive, Envelope offer) {
        receives.add(receive);
        receive.peerId = offer.senderId;
        receive.arrived = 0;
        receive.unconfirmed = false;
        if (offer.region == Wire.PROCESS && readsProcess(offer.regionOffset, receive)) {
            borrow(receive, null, offer.regionOffset, receive.bytes);
            return;
        }
        Memory lent = offer.region < Wire.HEAP || peer.isIgnored()
                ? null
                : peer.imports.borrowWhole(offer.region, offer.regionOffset, receive.bytes, receive.toDevice());
        if (lent == null) {
            accept(receive);
        } else {
            borrow(receive, lent, offer.regionOffset, receive.bytes);
        }
    }

    private boolean readsProcess(long address, Receive receive) {
        return process != null
                && !process.isRefused()
                && !peer.isIgnored()
                && receive.fold == null
                && receive.memory.isNative()
                && !ProcessMemory.isSlowBetween(address, receive.memory.address() + receive.offset);
    }

    /** Asks the sender to bring the data. */
    private void accept(Receive receive) {
        long refused = process != null && process.isRefused() ? Wire.PROCESS_REFUSED : 0;
        peer.frames.send(Wire.ACCEPT, receive.peerId, receive.id, refused | (receive.toDevice() ? Wire.TO_DEVICE : 0));
    }

    /** The receive that a DATA frame goes on with, unless that was cancelled. */
    @Nullable
    Receive receiverOf(Frame frame) {
        return continued(frame, frame.length);
    }

    private @Nullable Receive continued(Frame frame, long bytes) {
        Receive receive = receives.find(frame.tag);
        if (receive != null
                && (frame.count != receive.arrived || bytes < 0 || bytes > receive.bytes - receive.arrived)) {
            throw new ProtocolException("sent " + bytes + " bytes at " + frame.count + " of a message of "
                    + receive.bytes + ", of which " + receive.arrived + " had come");
        }
        if (receive != null && bytes % Long.BYTES != 0 && bytes < receive.bytes - receive.arrived) {
            throw new ProtocolException("sent a part of " + bytes + " bytes, which may end inside an element");
        }
        return receive;
    }

    void onData(Frame frame, Memory payload, long offset) {
        Receive receive = receiverOf(frame);
        if (receive == null) {
            return;
        }
        if (receive.toDevice()) {
            messenger.devices.staging().upload(receive, frame.count, payload, offset, frame.length);
        } else {
            receive.put(payload, offset, frame.count, frame.length);
        }
        onArrived(receive, frame.length);
    }

    void onArrived(Receive receive, int bytes) {
        receive.arrived += bytes;
        if (receive.arrived < receive.bytes || receive.unconfirmed) {
            return;
        }
        receives.remove(receive);
        if (receive.toDevice()) {
            uploading.add(receive);
            needsPump = true;
        } else {
            inbound.finish(receive);
        }
    }

    void onPiece(Frame frame, long[] words) {
        long bytes = words[Wire.WORD_BYTES];
        Receive receive = continued(frame, bytes);
        if (receive != null) {
            long offset = words[Wire.WORD_OFFSET];
            borrow(
                    receive,
                    peer.imports.borrowPiece(words[Wire.WORD_REGION], offset, bytes, receive.toDevice()),
                    offset,
                    bytes);
        }
    }

    void onConfirm(Frame frame) {
        Receive receive = receives.find(frame.tag);
        if (receive == null) {
            return;
        }
        if (receive.arrived < receive.bytes || isCopying(receive)) {
            throw new ProtocolException("confirmed a message that had not been taken");
        }
        receives.remove(receive);
        inbound.finish(receive);
    }

    private boolean isCopying(Receive receive) {
        return !loans.isEmpty() && loans.element().receive == receive;
    }

    private void borrow(Receive receive, @Nullable Memory lent, long offset, long bytes) {
        Loan loan = spareLoans.isEmpty() ? new Loan(receive) : spareLoans.pop();
        loan.receive = receive;
        loan.source = lent;
        loan.sourceOffset = offset;
        loan.messageOffset = receive.arrived;
        loan.bytes = bytes;
        loan.copied = 0;
        if (lent != null && receive.toDevice()) {
            loan.copy = messenger
                    .devices
                    .accelerator()
                    .copy(lent, offset, receive.memory, receive.offset + receive.arrived, bytes);
            loan.copied = bytes;
        }
        receive.arrived += bytes;
        receive.unconfirmed = true;
        loans.add(loan);
        needsPump = true;
    }

    int pump() {
        return needsPump ? pumpQueues() : 0;
    }

    private int pumpQueues() {
        int work = loans.isEmpty() ? 0 : copy(loans.element());
        for (int i = uploading.size() - 1; i >= 0; i--) {
            if (uploading.get(i).upload.isDone()) {
                inbound.finish(uploading.remove(i));
                work++;
            }
        }
        needsPump = !loans.isEmpty() || !uploading.isEmpty();
        return work;
    }

    private int copy(Loan loan) {
        long step = Math.min(loan.bytes - loan.copied, COPY_BYTES);
        if (step > 0) {
            Receive receive = loan.receive;
            long from = loan.sourceOffset + loan.copied;
            long at = loan.messageOffset + loan.copied;
            if (loan.source != null) {
                receive.put(loan.source, from, at, step);
            } else if (process == null || !process.read(from, receive.memory.address() + receive.offset + at, step)) {
                receive.arrived = 0;
                receive.unconfirmed = false;
                accept(receive);
                spareLoans.push(loans.remove());
                return 1;
            }
            loan.copied += step;
        }
        if (loan.copied < loan.bytes || !loan.copy.isDone()) {
            return step > 0 ? 1 : 0;
        }
        peer.frames.send(Wire.TAKEN, loan.receive.peerId, loan.receive.id, loan.bytes);
        loan.copy = Pending.DONE;
        spareLoans.push(loans.remove());
        return 1;
    }

    void cancel(Receive receive) {
        if (receive.id != IdTable.NONE) {
            receives.remove(receive);
        }
        uploading.remove(receive);
        List<Loan> cancelled =
                loans.stream().filter(loan -> loan.receive == receive).toList();
        loans.removeAll(cancelled);
        cancelled.forEach(loan -> loan.copy.settle());
        receive.upload.settle();
    }

    /** Waits until no device reads the peer's memory, so that it can be unmapped. */
    void settle() {
        loans.forEach(loan -> loan.copy.settle());
    }

    /** Stops reading the peer's memory for good. The receives concerned never finish, and wait to be cancelled. */
    void dropLoans() {
        settle();
        loans.clear();
    }

    /** Bytes in the peer's memory that a receive is copying. */
    private static final class Loan {
        Receive receive;

        /** Where they are mapped; or null, and the offset is an address in the peer's process. */
        @Nullable
        Memory source;

        long sourceOffset;
        long messageOffset;
        long bytes;
        long copied;
        Pending copy = Pending.DONE;

        Loan(Receive receive) {
            this.receive = receive;
        }
    }
}
