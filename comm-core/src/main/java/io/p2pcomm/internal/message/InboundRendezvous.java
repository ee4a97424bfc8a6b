package io.p2pcomm.internal.message;

import io.p2pcomm.Device;
import io.p2pcomm.internal.memory.Copier;
import io.p2pcomm.internal.memory.Memory;
import io.p2pcomm.internal.memory.Pending;
import io.p2pcomm.internal.message.RemoteRead.MappedRead;
import io.p2pcomm.internal.message.RemoteRead.ProcessRead;
import io.p2pcomm.internal.message.staging.DevicePath;
import io.p2pcomm.internal.message.wire.FrameQueue;
import io.p2pcomm.internal.message.wire.LoanDescriptor;
import io.p2pcomm.internal.message.wire.ProtocolException;
import io.p2pcomm.internal.message.wire.Wire;
import io.p2pcomm.internal.transport.Frame;
import io.p2pcomm.internal.transport.PeerMemory;
import java.io.IOException;
import java.util.ArrayDeque;
import org.jspecify.annotations.Nullable;

/**
 * The offered messages from one peer, from their match to their end. It copies what the peer lends where it can, and
 * otherwise accepts the offer and takes the frames that follow. {@link Wire} shows the exchanges.
 */
final class InboundRendezvous {
    /** How much of a loan is copied before the links get another turn. */
    private static final long COPY_BYTES = 16 << 20;

    private final Copier copier;
    private final RemoteRead mapped;
    private final FrameQueue frames;
    private final @Nullable PeerMemory peerMemory;
    private final @Nullable ProcessRead processRead;
    private final DevicePath device;
    private final Uploads uploads;
    private final ActiveTransfers transfers;
    private final IdTable<Receive> receives = new IdTable<>();
    private final LoanDescriptor piece = new LoanDescriptor();

    /** Copied oldest first. A cancelled receive's loans stay until they reach the head, so cancelling never searches. */
    private final ArrayDeque<Loan> loans = new ArrayDeque<>(0);

    private final ArrayDeque<Loan> spareLoans = new ArrayDeque<>(0);

    InboundRendezvous(
            FrameQueue frames,
            @Nullable PeerMemory peerMemory,
            DevicePath device,
            Uploads uploads,
            ActiveTransfers transfers,
            Copier copier) {
        this.copier = copier;
        this.mapped = new MappedRead(copier);
        this.uploads = uploads;
        this.frames = frames;
        this.peerMemory = peerMemory;
        this.processRead = peerMemory == null ? null : new ProcessRead(peerMemory.process());
        this.device = device;
        this.transfers = transfers;
    }

    void begin(Receive receive, Envelope offer) {
        receives.add(receive);
        receive.peerId = offer.senderId();
        if (frames.isClosed()) {
            // The peer's memory may be gone. The engine is about to cancel the receive.
            return;
        }
        long offset = offer.regionOffset();
        if (offer.region() == Wire.PROCESS && processRead != null && processRead.suits(offset, receive)) {
            borrow(receive, processRead, Wire.PROCESS, Memory.ANYWHERE, offset, receive.bytes);
            return;
        }
        if (receive.toDevice() && offer.region() > Wire.HEAP) {
            borrowFromDevice(receive, offer.region(), offset);
            return;
        }
        Memory lent = offer.region() == Wire.HEAP && !receive.toDevice() ? mapHeap(offset, receive.bytes) : null;
        if (lent == null) {
            accept(receive);
        } else {
            borrow(receive, mapped, Wire.HEAP, lent, offset, receive.bytes);
        }
    }

    private void borrowFromDevice(Receive receive, long region, long offset) {
        long id = receive.id;
        Device reader = receive.reader();
        device.open(region, reader, opened -> {
            if (receive.id != id) {
                return; // It was cancelled while the region was being mapped.
            }
            if (opened) {
                borrow(
                        receive,
                        mapped,
                        region,
                        device.borrow(region, offset, receive.bytes, reader),
                        offset,
                        receive.bytes);
            } else {
                accept(receive);
            }
        });
    }

    /** Returns the shared memory that an offer lends, or null to have the message sent another way. */
    private @Nullable Memory mapHeap(long offset, long bytes) {
        try {
            return peerMemory == null ? null : peerMemory.covering(offset, bytes);
        } catch (IOException _) {
            return null;
        }
    }

    /** Asks the sender to bring the data. */
    private void accept(Receive receive) {
        long refused = processRead != null && processRead.isRefused() ? Wire.PROCESS_REFUSED : 0;
        long reader = receive.toDevice() ? receive.reader().ordinal() : Wire.TO_HOST;
        frames.send(frames.header().set(Wire.ACCEPT, 0, reader, receive.peerId, receive.id, refused), Memory.EMPTY);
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
            uploads.drop(frame);
            return;
        }
        if (receive.toDevice()) {
            uploads.startPart(receive, frame, payload, offset);
        } else {
            receive.put(copier, payload, offset, frame.count, frame.length);
        }
        onArrived(receive, frame.length);
    }

    /** Notes that a DATA frame's payload is in its receive, or on its way to the device. */
    void onArrived(Receive receive, int bytes) {
        receive.arrived += bytes;
        if (receive.hasArrived()) {
            receives.remove(receive);
            if (!receive.toDevice()) {
                transfers.finish(receive);
            }
        }
    }

    void onPiece(Frame frame, Memory payload, long offset) {
        piece.read(frame, payload, offset);
        Receive receive = receiverOf(frame, piece.bytes());
        if (receive != null) {
            Memory pool = device.borrow(piece.region(), piece.offset(), piece.bytes(), receive.reader());
            borrow(receive, mapped, piece.region(), pool, piece.offset(), piece.bytes());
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
    private void borrow(Receive receive, RemoteRead reader, long region, Memory lent, long offset, long bytes) {
        Loan loan = spareLoans.isEmpty() ? new Loan(receive, reader) : spareLoans.pop();
        loan.receive = receive;
        loan.reader = reader;
        loan.region = region;
        loan.source = lent;
        loan.sourceOffset = offset;
        loan.messageOffset = receive.arrived;
        loan.bytes = bytes;
        loan.copied = 0;
        if (receive.toDevice()) {
            loan.copy =
                    receive.addDeviceCopy(receive.startOnDevice(device, lent.slice(offset, bytes), receive.arrived));
            loan.copied = bytes;
        }
        receive.arrived += bytes;
        receive.unconfirmed = true;
        receive.loans++;
        loans.add(loan);
    }

    /** Copies some of the oldest loan, and returns how much was done. */
    int pump() {
        return loans.isEmpty() ? 0 : copy(loans.element());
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
        receive.removeOldestDeviceCopy();
        oldest.copy = Pending.DONE;
        spareLoans.push(loans.remove());
        dropCancelledLoans();
    }

    private void dropCancelledLoans() {
        while (!loans.isEmpty() && !loans.element().receive.active) {
            loans.remove();
        }
    }

    /** Forgets a receive that is no longer active. */
    void cancel(Receive receive) {
        if (receive.id != Transfer.NO_ID) {
            receives.remove(receive);
        }
        dropCancelledLoans();
    }

    /**
     * Stops reading a region that is about to be unmapped, as a reduction may start its reads late. A sender that recalls
     * what it has lent has given up, and will not confirm.
     */
    void onRecall(long region) {
        loans.stream().filter(loan -> loan.region == region).forEach(loan -> loan.copy.settle());
    }

    /** Stops reading the peer's memory for good. The receives concerned never finish, and wait to be cancelled. */
    void dropLoans() {
        loans.clear();
    }

    /** Bytes in the peer's memory that a receive is copying. These are recycled. */
    private static final class Loan {
        Receive receive;
        RemoteRead reader;
        Memory source = Memory.EMPTY;
        long region;
        long sourceOffset;
        long messageOffset;
        long bytes;
        long copied;

        /** The device's copy or reduction, for a receive on a device. */
        Pending copy = Pending.DONE;

        Loan(Receive receive, RemoteRead reader) {
            this.reader = reader;
            this.receive = receive;
        }
    }
}
