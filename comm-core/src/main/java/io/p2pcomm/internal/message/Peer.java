package io.p2pcomm.internal.message;

import io.p2pcomm.CommException;
import io.p2pcomm.internal.memory.Copier;
import io.p2pcomm.internal.memory.Memory;
import io.p2pcomm.internal.memory.NativeLoops;
import io.p2pcomm.internal.message.staging.DevicePath;
import io.p2pcomm.internal.message.staging.Devices;
import io.p2pcomm.internal.message.wire.FrameQueue;
import io.p2pcomm.internal.message.wire.ProtocolException;
import io.p2pcomm.internal.message.wire.ReceiveCredit;
import io.p2pcomm.internal.message.wire.SendCredit;
import io.p2pcomm.internal.message.wire.Wire;
import io.p2pcomm.internal.transport.Frame;
import io.p2pcomm.internal.transport.FrameSink;
import io.p2pcomm.internal.transport.Link;
import io.p2pcomm.internal.transport.SharedRing;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/**
 * This rank's dealings with one other rank. It owns the sending and the receiving side, and passes each frame from the
 * peer to the one that it concerns. The thread that calls must hold the rank's lock.
 */
public final class Peer implements FrameSink, PeerLink {
    /** What all the peers of one rank have in common. */
    record Common(
            Mailboxes mailboxes,
            EnvelopePool envelopes,
            ActiveTransfers wildcards,
            Devices devices,
            NativeLoops loops,
            Copier copier,
            int creditWindow,
            boolean crowded) {}

    private final int rank;
    private final Link link;
    private final Link control;
    private final boolean hasSideChannel;
    private final boolean needsPoller;
    private final @Nullable SharedRing ring;
    private final ActiveTransfers wildcards;

    /** While there are none, the link is read only now and then. */
    private final ActiveTransfers transfers = new ActiveTransfers();

    private final FrameQueue frames;
    private final DevicePath device;
    private final Uploads uploads;
    private final Outbound outbound;
    private final InboundRendezvous rendezvous;
    private final Inbound inbound;
    private final @Nullable Shortcut shortcut;
    private final Frame controlFrame = new Frame();
    private Messenger.@Nullable Observer observer;
    private boolean ignored;

    Peer(int rank, Route route, Common common) {
        this.rank = rank;
        this.link = route.data();
        this.control = route.control();
        this.hasSideChannel = !control.equals(link);
        this.needsPoller = link.needsPoller();
        this.ring = link.ring();
        this.wildcards = common.wildcards;
        this.frames = new FrameQueue(link);
        this.device = new DevicePath(rank, common.devices, link, frames, route.whyNotIpc());
        this.uploads = new Uploads(frames, device, transfers);
        this.outbound = new Outbound(
                link, frames, device, transfers, new SendCredit(common.creditWindow), common.loops, common.crowded);
        this.rendezvous = new InboundRendezvous(frames, link.peerMemory(), device, uploads, transfers, common.copier);
        this.inbound = new Inbound(
                rank,
                link,
                frames,
                new ReceiveCredit(common.creditWindow),
                common.mailboxes,
                common.envelopes,
                transfers,
                wildcards,
                uploads,
                rendezvous,
                common.copier);
        this.shortcut = ring == null ? null : new Shortcut(rank, link, ring, frames, outbound, inbound);
    }

    public void requireRoomForSend() {
        if (outbound.waitingSends() >= Wire.MAX_WAITING_SENDS) {
            throw new CommException("send is refused: " + Wire.MAX_WAITING_SENDS + " sends to rank " + rank
                    + " of the job are waiting for their receives, which is the limit");
        }
    }

    void admitHeldSends() {
        inbound.admitHeldSends();
    }

    /** The fast path for short messages, if the link has one. */
    @Nullable
    Shortcut shortcut() {
        return shortcut;
    }

    public Link link() {
        return link;
    }

    /** Why device buffers are staged to and from this peer; empty if they go by IPC, as far as is known. */
    public String whyNotIpc() {
        return device.whyNotIpc();
    }

    public DevicePath devicePath() {
        return device;
    }

    /** Payload bytes of all the messages that were started to this peer. */
    public long bytesSent() {
        return outbound.bytesSent();
    }

    @Override
    public boolean takeHeard() {
        return inbound.takeHeard();
    }

    @Override
    public void tell(Frame notice, byte[] payload) {
        if (!ignored) {
            frames.send(notice, Memory.of(payload));
        }
    }

    @Override
    public void tellUrgently(Frame notice, byte[] payload) {
        tell(notice, payload);
        if (!ignored && hasSideChannel) {
            control.write(notice, Memory.of(payload), 0, Link.UNIQUE);
        }
    }

    @Override
    public void heartbeat() {
        if (!ignored) {
            control.heartbeat(controlFrame.set(Wire.HEARTBEAT, 0, 0, 0, 0, 0));
        }
    }

    /** Unmaps the peer's device memory, which it may free once it reads this. */
    void sayGoodbye() {
        device.unmapAll(() -> frames.send(Wire.GOODBYE, 0, 0, 0));
    }

    @Override
    public boolean evict(Frame notice, byte[] payload) {
        sever();
        return control.write(notice, Memory.of(payload), 0, Link.UNIQUE);
    }

    @Override
    public void disconnect() {
        sever();
        device.onPeerGone();
        // The peer takes the end of the connection as the sign that it may free its memory.
        device.unmapAll(() -> {
            link.close();
            if (hasSideChannel) {
                control.close();
            }
        });
    }

    /** Ends all dealings, but leaves what was written for the peer to read. */
    void ignore() {
        ignored = true;
        frames.close();
        inbound.stop();
        rendezvous.dropLoans();
        device.unmapAll(() -> {});
    }

    private void sever() {
        ignore();
        link.sever();
    }

    void open(Messenger.Observer observer) {
        this.observer = observer;
        link.open(this);
        if (hasSideChannel) {
            control.open(this);
        }
    }

    ActiveTransfers transfers() {
        return transfers;
    }

    void send(Send send) {
        outbound.start(send);
    }

    /** Gives a message that was kept to the receive that has now matched it. */
    void deliver(Receive receive, Envelope kept) {
        inbound.deliver(receive, kept, kept.stored(), 0);
    }

    /** Lets go of a kept message that no receive will take. */
    void drop(Envelope kept) {
        inbound.release(kept);
    }

    void cancel(Send send) {
        outbound.cancel(send);
    }

    void cancel(Receive matched) {
        inbound.cancel(matched);
        uploads.dropCancelled();
    }

    boolean hasWork() {
        return transfers.any() || !frames.isEmpty();
    }

    /** Whether a transfer may be waiting for frames that only the rank's poller can read or write. */
    boolean awaitsPoller() {
        return needsPoller && (transfers.any() || wildcards.any());
    }

    boolean hasNews() {
        return ring != null && ring.hasNews();
    }

    /** Call after a full fence. A sleeping peer waits on its sockets, so a frame on the control link wakes it. */
    void wakeIfAsleep() {
        if (ring != null && ring.peerNeedsWaking()) {
            heartbeat();
        }
    }

    public boolean hasOutput() {
        return !ignored && (!frames.isEmpty() || (needsPoller && !link.passed(link.mark())));
    }

    /** Does a little of each thing that is waiting, so that reading and writing overlap. */
    int progress() {
        int work = frames.isEmpty() ? 0 : frames.flush();
        work += outbound.pump();
        work += link.poll() ? 1 : 0;
        return work + rendezvous.pump() + uploads.pump();
    }

    /** Reads all that has come, wanted or not. */
    int sweep() {
        return link.drain();
    }

    @Override
    public void onFrame(Frame frame, Memory payload, long offset) {
        inbound.onHeard();
        if (ignored || (!inbound.takesMessages() && frame.kind < Wire.RECALL)) {
            return;
        }
        try {
            if (frame.kind == Wire.EAGER) {
                inbound.onEager(frame, payload, offset);
            } else {
                dispatch(frame, payload, offset);
            }
        } catch (RuntimeException | Error e) {
            report(e);
        }
    }

    private void dispatch(Frame frame, Memory payload, long offset) {
        switch (frame.kind) {
            case Wire.OFFER -> inbound.onOffer(frame, payload, offset);
            case Wire.ACCEPT -> outbound.onAccept(frame);
            case Wire.DATA -> rendezvous.onData(frame, payload, offset);
            case Wire.PIECE -> rendezvous.onPiece(frame, payload, offset);
            case Wire.TAKEN -> outbound.onTaken(frame);
            case Wire.CONFIRM -> rendezvous.onConfirm(frame);
            case Wire.CREDIT -> outbound.onCredit(frame);
            case Wire.EXPORT -> device.onExport(frame, copyOf(frame, payload, offset));
            case Wire.MAP -> device.onMap(frame.tag, frame.count);
            case Wire.MAPPED -> device.onMapped(frame.tag, frame.count);
            case Wire.NO_IPC -> device.onNoIpc(copyOf(frame, payload, offset));
            case Wire.UPLOADED -> outbound.onUploaded(frame.count);
            case Wire.RECALL -> {
                rendezvous.onRecall(frame.tag);
                device.onRecall(frame.tag);
            }
            case Wire.RETURNED -> device.onReturned(frame.tag);
            case Wire.HEARTBEAT -> {}
            case Wire.GOODBYE -> observer().onGoodbye(rank);
            default -> {
                if (frame.kind < Wire.FIRST_NOTICE) {
                    throw new ProtocolException("sent a frame of unknown kind " + frame.kind);
                }
                observer().onNotice(rank, frame.copy(), copyOf(frame, payload, offset));
            }
        }
    }

    @Override
    public long landing(Frame frame) {
        try {
            return inbound.takesMessages() ? inbound.landing(frame) : NOWHERE;
        } catch (RuntimeException | Error e) {
            report(e);
            return NOWHERE;
        }
    }

    @Override
    public @Nullable Memory landingInArray(Frame frame) {
        try {
            return inbound.takesMessages() ? inbound.landingInArray(frame) : null;
        } catch (RuntimeException | Error e) {
            report(e);
            return null;
        }
    }

    @Override
    public void onLanded(Frame frame) {
        inbound.onHeard();
        try {
            inbound.onLanded(frame);
        } catch (RuntimeException | Error e) {
            report(e);
        }
    }

    @Override
    public void onActivity() {
        inbound.onHeard();
    }

    @Override
    public void onEnd(Ending ending, String detail) {
        observer().onEnd(rank, ending, detail);
    }

    @Override
    public void onFault(Throwable fault) {
        report(fault);
    }

    private Messenger.Observer observer() {
        return Objects.requireNonNull(observer);
    }

    private void report(Throwable problem) {
        // Later messages would take the lost one's place, so none is read. Notices still are.
        inbound.stop();
        if (problem instanceof ProtocolException) {
            onEnd(Ending.BROKEN, "it " + problem.getMessage());
        } else {
            observer().onFault(problem);
        }
    }

    private static byte[] copyOf(Frame frame, Memory payload, long offset) {
        if (frame.length > Wire.MAX_NOTICE_BYTES) {
            throw new ProtocolException(
                    "sent a notice of " + frame.length + " bytes, past the limit of " + Wire.MAX_NOTICE_BYTES);
        }
        return payload.toByteArray(offset, frame.length);
    }
}
