package io.p2pcomm.internal.message;

import io.p2pcomm.internal.memory.Memory;
import io.p2pcomm.internal.memory.Pending;
import io.p2pcomm.internal.message.RemoteRead.MappedRead;
import io.p2pcomm.internal.message.RemoteRead.ProcessRead;
import io.p2pcomm.internal.message.match.Envelope;
import io.p2pcomm.internal.message.staging.DevicePath;
import io.p2pcomm.internal.message.wire.FrameQueue;
import io.p2pcomm.internal.message.wire.LoanDescriptor;
import io.p2pcomm.internal.message.wire.ProtocolException;
import io.p2pcomm.internal.message.wire.Wire;
import io.p2pcomm.internal.transport.Frame;
import io.p2pcomm.internal.transport.PeerMemory;
import java.io.IOException;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * The offered messages from one peer, from their match to their end. It copies what the peer lends where it can, and
 * otherwise accepts the offer and takes the frames that follow. {@link Wire} shows the exchanges.
 */
final class InboundRendezvous {
    /** How much of a loan is copied before the links get another turn. */
    private static final long COPY_BYTES = 16 << 20;

    private static final RemoteRead MAPPED = new MappedRead();

    private final FrameQueue frames;
    private final @Nullable PeerMemory peerMemory;
    private final @Nullable ProcessRead processRead;
    private final DevicePath device;
    private final ActiveTransfers transfers;
    private final IdTable<Receive> receives = new IdTable<>();
    private final LoanDescriptor piece = new LoanDescriptor();

    /** Copied oldest first. A cancelled receive's loans stay until they reach the head, so cancelling never searches. */
    private final ArrayDeque<Loan> loans = new ArrayDeque<>(0);

    private final ArrayDeque<Loan> spareLoans = new ArrayDeque<>(0);

    /** Receives whose data has all come, but is still on its way to a device. */
    private final List<Receive> uploading = new ArrayList<>(0);

    private boolean needsPump;

    InboundRendezvous(
            FrameQueue frames, @Nullable PeerMemory peerMemory, DevicePath device, ActiveTransfers transfers) {
        this.frames = frames;
        this.peerMemory = peerMemory;
        this.processRead = peerMemory == null ? null : new ProcessRead(peerMemory.process());
        this.device = device;
        this.transfers = transfers;
    }

    void begin(Receive receive, Envelope offer) {
        receives.add(receive);
        receive.peerId = offer.senderId();
        receive.arrived = 0;
        receive.unconfirmed = false;
        if (frames.isClosed()) {
            // The peer's memory may be gone. The engine is about to cancel the receive.
            return;
        }
        long offset = offer.regionOffset();
        if (offer.region() == Wire.PROCESS && processRead != null && processRead.suits(offset, receive)) {
            borrow(receive, processRead, Memory.ANYWHERE, offset, receive.bytes);
            return;
        }
        Memory lent = map(offer.region(), offset, receive);
        if (lent == null) {
            accept(receive);
        } else {
            borrow(receive, MAPPED, lent, offset, receive.bytes);
        }
    }

    /** Returns the memory that an offer lends, or null to have the message sent another way. */
    private @Nullable Memory map(long region, long offset, Receive receive) {
        if (receive.toDevice()) {
            return region > Wire.HEAP ? device.borrowWhole(region, offset, receive.bytes) : null;
        }
        try {
            return region == Wire.HEAP && peerMemory != null ? peerMemory.covering(offset, receive.bytes) : null;
        } catch (IOException _) {
            return null;
        }
    }

    /** Asks the sender to bring the data. */
    private void accept(Receive receive) {
        long refused = processRead != null && processRead.isRefused() ? Wire.PROCESS_REFUSED : 0;
        frames.send(Wire.ACCEPT, receive.peerId, receive.id, refused | (receive.toDevice() ? Wire.TO_DEVICE : 0));
    }

    /** The receive that a DATA frame belongs to, unless that was cancelled. */
    @Nullable
    Receive receiverOf(Frame frame) {
        return receiverOf(frame, frame.length);
    }

    private @Nullable Receive receiverOf(Frame frame, long bytes) {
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
            receive.upload = device.upload(
                    payload, offset, receive.memory, receive.offset + frame.count, frame.length, receive.upload);
        } else {
            receive.put(payload, offset, frame.count, frame.length);
        }
        onArrived(receive, frame.length);
    }

    /** Notes that a DATA frame's payload is in its receive, or on its way to the device. */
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
            transfers.finish(receive);
        }
    }

    void onPiece(Frame frame, Memory payload, long offset) {
        piece.read(frame, payload, offset);
        Receive receive = receiverOf(frame, piece.bytes());
        if (receive != null) {
            Memory pool = device.borrowPiece(piece.region(), piece.offset(), piece.bytes(), receive.toDevice());
            borrow(receive, MAPPED, pool, piece.offset(), piece.bytes());
        }
    }

    void onConfirm(Frame frame) {
        Receive receive = receives.find(frame.tag);
        if (receive == null) {
            return;
        }
        if (receive.arrived < receive.bytes || receive.loans > 0) {
            throw new ProtocolException("confirmed a message that had not been taken");
        }
        receives.remove(receive);
        transfers.finish(receive);
    }

    /** Queues a loan. A device starts on it at once; the CPU's copying is left to {@link #pump}. */
    private void borrow(Receive receive, RemoteRead reader, Memory lent, long offset, long bytes) {
        Loan loan = spareLoans.isEmpty() ? new Loan(receive) : spareLoans.pop();
        loan.receive = receive;
        loan.reader = reader;
        loan.source = lent;
        loan.sourceOffset = offset;
        loan.messageOffset = receive.arrived;
        loan.bytes = bytes;
        loan.copied = 0;
        if (receive.toDevice()) {
            if (receive.loanCopies == null) {
                receive.loanCopies = new ArrayDeque<>();
            }
            loan.copy = device.copy(lent, offset, receive.memory, receive.offset + receive.arrived, bytes);
            receive.loanCopies.add(loan.copy);
            loan.copied = bytes;
        }
        receive.arrived += bytes;
        receive.unconfirmed = true;
        receive.loans++;
        loans.add(loan);
        needsPump = true;
    }

    /** Copies some of the oldest loan, finishes the receives that are uploaded, and returns how much was done. */
    int pump() {
        return needsPump ? pumpQueues() : 0;
    }

    private int pumpQueues() {
        int work = loans.isEmpty() ? 0 : copy(loans.element());
        for (int i = uploading.size() - 1; i >= 0; i--) {
            if (uploading.get(i).upload.isDone()) {
                transfers.finish(uploading.remove(i));
                work++;
            }
        }
        needsPump = !loans.isEmpty() || !uploading.isEmpty();
        return work;
    }

    private int copy(Loan loan) {
        Receive receive = loan.receive;
        long step = Math.min(loan.bytes - loan.copied, COPY_BYTES);
        if (step > 0) {
            long from = loan.sourceOffset + loan.copied;
            if (!loan.reader.read(loan.source, from, receive, loan.messageOffset + loan.copied, step)) {
                // Streaming starts the message again. If one rank's memory is at fault, that rank's own copy fails.
                receive.arrived = 0;
                receive.unconfirmed = false;
                accept(receive);
                retire(loan);
                return 1;
            }
            loan.copied += step;
        }
        if (loan.copied < loan.bytes || !loan.copy.isDone()) {
            return step > 0 ? 1 : 0;
        }
        frames.send(Wire.TAKEN, receive.peerId, receive.id, loan.bytes);
        retire(loan);
        return 1;
    }

    private void retire(Loan oldest) {
        Receive receive = oldest.receive;
        receive.loans--;
        if (receive.loanCopies != null) {
            receive.loanCopies.poll();
        }
        oldest.copy = Pending.DONE;
        spareLoans.push(loans.remove());
        dropCancelledLoans();
    }

    private void dropCancelledLoans() {
        while (!loans.isEmpty() && !loans.element().receive.active) {
            loans.remove();
        }
    }

    /** Forgets a receive that is no longer active, and waits until no device writes to it. */
    void cancel(Receive receive) {
        if (receive.id != Transfer.NO_ID) {
            receives.remove(receive);
        }
        uploading.remove(receive);
        dropCancelledLoans();
        if (receive.loanCopies != null) {
            receive.loanCopies.forEach(Pending::settle);
        }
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

    /** Bytes in the peer's memory that a receive is copying. These are recycled. */
    private static final class Loan {
        Receive receive;
        RemoteRead reader = MAPPED;
        Memory source = Memory.EMPTY;
        long sourceOffset;
        long messageOffset;
        long bytes;
        long copied;

        /** The device's copy, for a receive on a device. */
        Pending copy = Pending.DONE;

        Loan(Receive receive) {
            this.receive = receive;
        }
    }
}
