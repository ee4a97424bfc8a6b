package io.p2pcomm.internal.message;

import io.p2pcomm.internal.memory.Copier;
import io.p2pcomm.internal.memory.NativeLoops;
import io.p2pcomm.internal.memory.Words;
import io.p2pcomm.internal.message.staging.Devices;
import io.p2pcomm.internal.message.wire.Wire;
import io.p2pcomm.internal.transport.Frame;
import io.p2pcomm.internal.transport.FrameSink;
import io.p2pcomm.internal.transport.Link;
import java.util.Arrays;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** One rank's messages to and from all its peers, itself included. Nothing blocks, and every call needs the rank's lock. */
public final class Messenger {
    /** The lowest kind that a notice may have. */
    public static final int FIRST_NOTICE = Wire.FIRST_NOTICE;

    public static final int MAX_NOTICE_BYTES = Wire.MAX_NOTICE_BYTES;

    /** Hears of all that is not a message. It is called in the middle of a link's work, so it should only take note. */
    public interface Observer {
        void onNotice(int peer, Frame notice, byte[] payload);

        void onGoodbye(int peer);

        void onEnd(int peer, FrameSink.Ending ending, String detail);

        /** This rank could not handle a frame: a device failed, or a caller's operator threw. */
        void onFault(Throwable fault);
    }

    private final Mailboxes mailboxes;
    private final EnvelopePool envelopes = new EnvelopePool();

    /** The receives from several peers that have not matched yet. While there are any, every link is read. */
    private final ActiveTransfers wildcards = new ActiveTransfers();

    private final Peer[] peers;
    /** Those that this rank shares memory with. */
    private final Peer[] neighbours;

    private boolean awaitsSockets;
    private boolean abandoned;
    private long nextContent = Link.UNIQUE + 1;

    /**
     * Creates a messenger that takes no frames until it is {@linkplain #open opened}.
     *
     * @param routes one for each rank of the job, this one included
     * @param crowded whether this host has more ranks than cores
     */
    public Messenger(List<Route> routes, boolean crowded, Devices devices, NativeLoops loops) {
        int worldSize = routes.size();
        this.mailboxes = new Mailboxes(worldSize);
        this.peers = new Peer[worldSize];
        Peer.Common common = new Peer.Common(
                mailboxes,
                envelopes,
                wildcards,
                devices,
                loops,
                Copier.toSelf(loops),
                Wire.creditWindow(worldSize),
                crowded);
        for (int rank = 0; rank < worldSize; rank++) {
            peers[rank] = new Peer(rank, routes.get(rank), common);
        }
        this.neighbours =
                Arrays.stream(peers).filter(peer -> peer.shortcut() != null).toArray(Peer[]::new);
    }

    /** Starts taking frames. */
    public void open(Observer observer) {
        for (Peer peer : peers) {
            peer.open(observer);
        }
    }

    public Peer peer(int rank) {
        return peers[rank];
    }

    /** By rank of the job. */
    public List<PeerLink> links() {
        return List.<PeerLink>of(peers);
    }

    /** The fast path for short messages to a peer, if its link has one. */
    public @Nullable Shortcut shortcutTo(int rank) {
        return peers[rank].shortcut();
    }

    /** Returns the first of so many unused numbers for {@link Link#write}'s content. */
    public long reserveContents(int count) {
        nextContent += count;
        return nextContent - count;
    }

    /** Where the messages of a group's collectives match. */
    public CollectiveMailbox collectiveMailbox(long context) {
        return mailboxes.collective(context);
    }

    /** Where a group's point-to-point messages match. */
    public TaggedMailbox taggedMailbox(long context) {
        return mailboxes.tagged(context);
    }

    /** Forgets a closed mailbox, for which no more messages will come. */
    public void forget(Mailbox mailbox) {
        mailboxes.forget(mailbox);
    }

    /** A peer holds back its sends while many wait here. A receive that has matched none of those needs a later one. */
    public void admitHeldSends() {
        for (int rank = 0; rank < peers.length; rank++) {
            if (mailboxes.hasTaggedReceiveFrom(rank)) {
                admitHeldSends(rank);
            }
        }
    }

    /** Lets a peer offer more point-to-point messages, if it may be holding some back. */
    public void admitHeldSends(int rank) {
        peers[rank].admitHeldSends();
    }

    /** Whether a send to this rank, or a receive from it, has begun and not ended. */
    public boolean hasTransfersWith(int rank) {
        return peers[rank].transfers().any();
    }

    /** Starts a send, which may finish before this returns. */
    public void send(Send send) {
        peers[send.peer].send(send);
    }

    /** Starts a receive, which may finish before this returns. */
    public void receive(Mailbox mailbox, long tag, Receive receive) {
        // Posting may run out of memory, and must then leave nothing to cancel.
        Envelope kept = mailbox.post(receive.posting, tag);
        receive.matched = false;
        receive.arrived = 0;
        receive.unconfirmed = false;
        counterOf(receive).begin(receive);
        if (kept != null) {
            peers[kept.source()].deliver(receive, kept);
            envelopes.giveBack(kept);
        }
    }

    private ActiveTransfers counterOf(Receive receive) {
        return receive.peer == Transfer.ANY_PEER ? wildcards : peers[receive.peer].transfers();
    }

    /** Ends a transfer unfinished. On return nothing reads or writes its memory. */
    public void cancel(Mailbox mailbox, Transfer transfer) {
        if (!transfer.active || abandoned) {
            return;
        }
        switch (transfer) {
            case Send send -> peers[send.peer].cancel(send);
            case Receive receive when receive.matched -> peers[receive.peer].cancel(receive);
            case Receive receive -> {
                mailbox.withdraw(receive.posting);
                counterOf(receive).end(receive);
            }
        }
    }

    /** Drops the messages in a mailbox, and all that come for it later. */
    public void close(Mailbox mailbox) {
        if (!abandoned) {
            mailbox.close(envelope -> peers[envelope.source()].drop(envelope));
        }
    }

    /**
     * Advances the transfers that are under way, and returns how much was done. Other links stay unread, so that a
     * faster peer's next message waits in its ring and is copied once, when its receive is there.
     */
    public int progress() {
        int work = 0;
        awaitsSockets = false;
        if (abandoned) {
            return 0;
        }
        for (Peer peer : peers) {
            if (peer.hasWork() || wildcards.any()) {
                work += peer.progress();
                awaitsSockets |= peer.awaitsPoller();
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

    /** See {@link DevicePath#shunRegistered}. */
    public void shunRegisteredMemory() {
        for (Peer peer : peers) {
            peer.devicePath().shunRegistered();
        }
    }

    /** See {@link Peer#sayGoodbye}. */
    public void sayGoodbye(int rank) {
        peers[rank].sayGoodbye();
    }

    /** Takes in all that this rank has sent to itself so far. */
    public void drainLoopback(int ownRank) {
        while (peers[ownRank].progress() + peers[ownRank].sweep() > 0) {
            // Each pass moves at least one frame, and the link is no longer than its sends.
        }
    }

    /** Closes every link, and never again touches a transfer or its memory. For a rank whose state cannot be trusted. */
    public void abandon() {
        abandoned = true;
        for (Peer peer : peers) {
            peer.disconnect();
        }
    }

    /** Ends all dealings with every peer, but leaves what was written for them to read. */
    public void ignoreAll() {
        for (Peer peer : peers) {
            peer.ignore();
        }
    }

    /** Wakes the peers that went to sleep before this rank's last writes and reads. */
    public void wakePeers() {
        for (Peer peer : neighbours) {
            if (peer.hasNews()) {
                wakeSleepers();
                return;
            }
        }
    }

    private void wakeSleepers() {
        Words.fenceStores();
        for (Peer peer : neighbours) {
            peer.wakeIfAsleep();
        }
    }

    /** Whether this process could end without a peer's missing anything that was sent. */
    public boolean isFlushed() {
        return !hasOutput() && Arrays.stream(peers).allMatch(peer -> peer.link().wouldSurviveExit());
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
