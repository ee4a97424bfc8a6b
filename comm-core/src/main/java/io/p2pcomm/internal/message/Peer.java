package io.p2pcomm.internal.message;

import io.p2pcomm.internal.memory.Memory;
import io.p2pcomm.internal.transport.Frame;
import io.p2pcomm.internal.transport.FrameSink;
import io.p2pcomm.internal.transport.Link;
import io.p2pcomm.internal.transport.shm.ShmLink;
import io.p2pcomm.internal.transport.tcp.TcpLink;
import org.jspecify.annotations.Nullable;

/** This rank's dealings with one other: passes each of its frames to the part that it concerns. */
public final class Peer implements FrameSink {
    /** More than a ring holds, so that one sweep empties it, yet finite against a sender that never pauses. */
    private static final int SWEEP_FRAMES = 128;

    final int rank;
    final Link link;
    final @Nullable ShmLink shm;
    final boolean ipc;
    final boolean overSocket;
    final FrameQueue frames;
    final Outbound outbound;
    final Inbound inbound;
    final Imports imports;

    /** Transfers that have begun and not ended. While there are none, the link is read only now and then. */
    int transfers;

    private final Messenger messenger;
    private final @Nullable Shortcut shortcut;
    private final Link control;
    private final boolean hasSideChannel;
    private final Frame controlFrame = new Frame();
    private boolean heard;
    private boolean ignored;

    /** Whether a frame could not be handled. Later ones would take its place, so no more messages are read. */
    private boolean derailed;

    Peer(Messenger messenger, int rank, Route route) {
        this.messenger = messenger;
        this.rank = rank;
        this.link = route.data();
        this.control = route.control();
        this.hasSideChannel = !control.equals(link);
        this.shm = link instanceof ShmLink shared ? shared : null;
        this.ipc = route.ipc();
        this.overSocket = link instanceof TcpLink;
        this.frames = new FrameQueue(link);
        this.imports = new Imports(messenger.devices, shm == null ? null : shm.peerHeap());
        this.outbound = new Outbound(messenger, this);
        this.inbound = new Inbound(messenger, this);
        this.shortcut = shm == null ? null : new Shortcut(this, shm);
    }

    public @Nullable Shortcut shortcut() {
        return shortcut;
    }

    public String linkName() {
        return link.name();
    }

    public boolean usesIpc() {
        return ipc;
    }

    /** Payload bytes of all the messages that were started to this peer. */
    public long bytesSent() {
        return outbound.bytesSent();
    }

    /** Whether anything came since the last call. */
    public boolean takeHeard() {
        boolean was = heard;
        heard = false;
        return was;
    }

    /** Sends one of the engine's notices, in order with the messages. */
    public void tell(Frame notice, byte[] payload) {
        if (!ignored) {
            frames.send(notice, Memory.of(payload));
        }
    }

    /** Sends a notice that must get there even if this process ends at once with the ring full. It may come twice. */
    public void tellUrgently(Frame notice, byte[] payload) {
        tell(notice, payload);
        if (!ignored && hasSideChannel) {
            control.write(notice, Memory.of(payload), 0, Link.UNIQUE);
        }
    }

    /** A link with no room has frames on their way that serve as well. */
    public void heartbeat() {
        if (!ignored) {
            control.write(controlFrame.set(Wire.HEARTBEAT, 0, 0, 0, 0, 0), Memory.EMPTY, 0, Link.UNIQUE);
        }
    }

    /** Unmaps the peer's device memory, which it may free once it reads this. */
    public void sayGoodbye() {
        imports.close();
        if (!ignored) {
            frames.send(Wire.GOODBYE, 0, 0, 0);
        }
    }

    /**
     * Stops listening to a peer that may still be running, and leaves it a last notice. The connection stays open, or
     * the peer would take this rank for one that has exited. Its transfers have been cancelled.
     *
     * @return whether the link had room for the notice
     */
    public boolean evict(Frame notice, byte[] payload) {
        sever();
        return control.write(notice, Memory.of(payload), 0, Link.UNIQUE);
    }

    /** Lets go of a peer that is gone. Its transfers have ended or been cancelled. */
    public void disconnect() {
        sever();
        messenger.devices.exports().forget(this);
        link.close();
        if (hasSideChannel) {
            control.close();
        }
    }

    /** Ends all dealings, but leaves what was written for the peer to read. */
    public void ignore() {
        ignored = true;
        frames.close();
        inbound.rendezvous.dropLoans();
        imports.close();
    }

    private void sever() {
        ignore();
        if (shm != null) {
            shm.sever();
        }
    }

    void open() {
        link.open(this);
        if (hasSideChannel) {
            control.open(this);
        }
    }

    boolean isIgnored() {
        return ignored;
    }

    boolean takesMessages() {
        return !ignored && !derailed;
    }

    boolean hasOutput() {
        return !ignored && (!frames.isEmpty() || (overSocket && !link.passed(link.mark())));
    }

    /** Does a little of each thing that is waiting, so that reading and writing overlap. */
    int progress() {
        int work = frames.isEmpty() ? 0 : frames.flush();
        work += outbound.pump();
        work += link.poll() ? 1 : 0;
        return work + inbound.pump();
    }

    /** Reads all that has come, wanted or not. */
    int sweep() {
        int read = 0;
        while (read < SWEEP_FRAMES && link.poll()) {
            read++;
        }
        return read;
    }

    @Override
    public void onFrame(Frame frame, Memory payload, long offset) {
        heard = true;
        if (ignored || (derailed && frame.kind < Wire.RECALL)) {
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
            case Wire.DATA -> inbound.rendezvous.onData(frame, payload, offset);
            case Wire.PIECE -> inbound.rendezvous.onPiece(frame, inbound.readWords(frame, payload, offset));
            case Wire.TAKEN -> outbound.onTaken(frame);
            case Wire.CONFIRM -> inbound.rendezvous.onConfirm(frame);
            case Wire.CREDIT -> outbound.onCredit(frame.count);
            case Wire.EXPORT -> imports.add(frame, copyOf(frame, payload, offset));
            case Wire.RECALL -> {
                inbound.rendezvous.settle();
                imports.remove(frame.tag);
                frames.send(Wire.RETURNED, frame.tag, 0, 0);
            }
            case Wire.RETURNED -> messenger.devices.exports().onReturned(this, frame.tag);
            case Wire.HEARTBEAT -> {}
            case Wire.GOODBYE -> messenger.listener.onGoodbye(rank);
            default -> {
                if (frame.kind < Wire.FIRST_NOTICE) {
                    throw new ProtocolException("sent a frame of unknown kind " + frame.kind);
                }
                messenger.listener.onNotice(rank, frame.copy(), copyOf(frame, payload, offset));
            }
        }
    }

    @Override
    public long landing(Frame frame) {
        try {
            return takesMessages() ? inbound.landing(frame) : NOWHERE;
        } catch (RuntimeException | Error e) {
            report(e);
            return NOWHERE;
        }
    }

    @Override
    public void onLanded(Frame frame) {
        heard = true;
        try {
            inbound.onLanded(frame);
        } catch (RuntimeException | Error e) {
            report(e);
        }
    }

    @Override
    public void onActivity() {
        heard = true;
    }

    @Override
    public void onEnd(Ending ending, String detail) {
        messenger.listener.onEnd(rank, ending, detail);
    }

    private void report(Throwable problem) {
        derailed = true;
        if (problem instanceof ProtocolException) {
            onEnd(Ending.BROKEN, "it " + problem.getMessage());
        } else {
            messenger.listener.onFault(problem);
        }
    }

    private static byte[] copyOf(Frame frame, Memory payload, long offset) {
        if (frame.length > Wire.MAX_NOTICE_BYTES) {
            throw new ProtocolException(
                    "sent a notice of " + frame.length + " bytes, past the limit of " + Wire.MAX_NOTICE_BYTES);
        }
        byte[] bytes = new byte[frame.length];
        Memory.copy(payload, offset, Memory.of(bytes), 0, bytes.length);
        return bytes;
    }
}
