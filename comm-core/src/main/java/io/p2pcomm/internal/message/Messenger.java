package io.p2pcomm.internal.message;

import io.p2pcomm.internal.transport.Frame;
import io.p2pcomm.internal.transport.FrameSink;
import java.lang.invoke.VarHandle;
import java.util.List;

/** One rank's messages to and from all its peers, itself included. Nothing blocks, and every call needs the rank's lock. */
public final class Messenger {
    /** The lowest kind that a notice may have. */
    public static final int FIRST_NOTICE = Wire.FIRST_NOTICE;

    public static final int MAX_NOTICE_BYTES = Wire.MAX_NOTICE_BYTES;

    /** Hears of all but messages. Called in the middle of a link's work: it should only take note. */
    public interface Listener {
        void onNotice(int peer, Frame notice, byte[] payload);

        void onGoodbye(int peer);

        void onEnd(int peer, FrameSink.Ending ending, String detail);

        /** This rank could not handle a frame: a device failed, or a caller's operator threw. */
        void onFault(Throwable fault);
    }

    final int worldSize;
    /** Whether this host has more ranks than cores. */
    final boolean crowded;

    final Devices devices;
    final Listener listener;
    final Mailboxes mailboxes;
    final EnvelopePool envelopes = new EnvelopePool();

    /** Unmatched receives from several peers. */
    int wildcards;

    private final Peer[] peers;
    private boolean awaitsSockets;

    public Messenger(List<Route> routes, boolean crowded, Devices devices, Listener listener) {
        this.crowded = crowded;
        this.worldSize = routes.size();
        this.devices = devices;
        this.listener = listener;
        this.mailboxes = new Mailboxes(worldSize);
        this.peers = new Peer[worldSize];
        for (int rank = 0; rank < worldSize; rank++) {
            peers[rank] = new Peer(this, rank, routes.get(rank));
        }
    }

    /** Starts taking frames. */
    public void open() {
        for (Peer peer : peers) {
            peer.open();
        }
    }

    public Peer peer(int rank) {
        return peers[rank];
    }

    public Mailboxes mailboxes() {
        return mailboxes;
    }

    public void send(Send send) {
        peers[send.peer].outbound.start(send);
    }

    public void receive(Mailbox mailbox, long tag, Receive receive) {
        receive.tag = tag;
        receive.active = true;
        receive.matched = false;
        if (receive.peer == Transfer.ANY_PEER) {
            wildcards++;
        } else {
            peers[receive.peer].transfers++;
        }
        Envelope kept = mailbox.post(receive);
        if (kept != null) {
            peers[kept.source].inbound.deliver(receive, kept, kept.stored, 0);
            envelopes.giveBack(kept);
        }
    }

    /** Ends a transfer unfinished. On return nothing reads or writes its memory. */
    public void cancel(Mailbox mailbox, Transfer transfer) {
        if (!transfer.active) {
            return;
        }
        switch (transfer) {
            case Send send -> peers[send.peer].outbound.cancel(send);
            case Receive receive when receive.matched -> peers[receive.peer].inbound.cancel(receive);
            case Receive receive -> {
                mailbox.withdraw(receive);
                receive.active = false;
                if (receive.peer == Transfer.ANY_PEER) {
                    wildcards--;
                } else {
                    peers[receive.peer].transfers--;
                }
            }
        }
    }

    /** Drops the messages in a mailbox, and all that come for it later. */
    public void close(Mailbox mailbox) {
        mailbox.closed = true;
        mailbox.dropAll(envelope -> peers[envelope.source].inbound.release(envelope));
    }

    /**
     * Advances the transfers that are under way, and returns how much was done. Other links stay unread, so that a
     * faster peer's next message waits in its ring and is copied once, when its receive is there.
     */
    public int progress() {
        int work = 0;
        awaitsSockets = false;
        for (Peer peer : peers) {
            if (peer.transfers > 0 || wildcards > 0 || !peer.frames.isEmpty()) {
                work += peer.progress();
                awaitsSockets |= peer.overSocket && (peer.transfers > 0 || wildcards > 0);
            }
        }
        return work;
    }

    /** Whether the last {@link #progress} left a transfer that only polling the sockets can advance. */
    public boolean awaitsSockets() {
        return awaitsSockets;
    }

    /** Reads every link, so that no sender stalls on an unwanted message. */
    public int sweep() {
        int work = 0;
        for (Peer peer : peers) {
            work += peer.sweep();
        }
        return work;
    }

    /** Wakes the peers that went to sleep before this rank's last writes and reads. */
    public void wakePeers() {
        VarHandle.fullFence();
        for (Peer peer : peers) {
            if (peer.shm != null && peer.shm.peerNeedsWaking()) {
                peer.heartbeat();
            }
        }
    }

    /** Whether frames are still to go out, which they do only while somebody drives. */
    public boolean hasOutput() {
        for (Peer peer : peers) {
            if (peer.hasOutput()) {
                return true;
            }
        }
        return false;
    }
}
