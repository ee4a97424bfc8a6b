package io.p2pcomm.internal.message;

import io.p2pcomm.internal.memory.Copier;
import io.p2pcomm.internal.memory.Memory;
import io.p2pcomm.internal.message.wire.FrameQueue;
import io.p2pcomm.internal.message.wire.LoanDescriptor;
import io.p2pcomm.internal.message.wire.ProtocolException;
import io.p2pcomm.internal.message.wire.ReceiveCredit;
import io.p2pcomm.internal.message.wire.Wire;
import io.p2pcomm.internal.transport.Frame;
import io.p2pcomm.internal.transport.FrameSink;
import io.p2pcomm.internal.transport.Link;
import org.jspecify.annotations.Nullable;

/**
 * The messages from one peer, up to their match. An eager message is copied to its receive or kept in its mailbox. An
 * offer that has matched passes to {@link InboundRendezvous}.
 */
final class Inbound {
    private final int rank;
    private final Link link;
    private final FrameQueue frames;
    private final ReceiveCredit credit;
    private final Mailboxes mailboxes;
    private final EnvelopePool envelopes;
    private final ActiveTransfers transfers;
    private final ActiveTransfers wildcards;
    private final Uploads uploads;
    private final InboundRendezvous rendezvous;
    private final Copier copier;

    /** Describes the message that is being read. */
    private final Envelope incoming;

    private final LoanDescriptor loan = new LoanDescriptor();

    /** The receive whose memory the link is reading a payload into. */
    private @Nullable Receive landing;

    /** False if that receive's owner refused the message, so that it must not finish. */
    private boolean landingAdmitted;

    private boolean heard;
    private boolean stopped;

    Inbound(
            int rank,
            Link link,
            FrameQueue frames,
            ReceiveCredit credit,
            Mailboxes mailboxes,
            EnvelopePool envelopes,
            ActiveTransfers transfers,
            ActiveTransfers wildcards,
            Uploads uploads,
            InboundRendezvous rendezvous,
            Copier copier) {
        this.copier = copier;
        this.rank = rank;
        this.link = link;
        this.frames = frames;
        this.credit = credit;
        this.mailboxes = mailboxes;
        this.envelopes = envelopes;
        this.transfers = transfers;
        this.wildcards = wildcards;
        this.uploads = uploads;
        this.rendezvous = rendezvous;
        this.incoming = new Envelope(rank);
    }

    void onHeard() {
        heard = true;
    }

    /** Whether anything came from the peer since the last call. */
    boolean takeHeard() {
        boolean was = heard;
        heard = false;
        return was;
    }

    boolean takesMessages() {
        return !stopped;
    }

    /** Takes no more messages from this peer. */
    void stop() {
        stopped = true;
    }

    void onEager(Frame frame, Memory payload, long offset) {
        credit.onEager(frame.length);
        incoming.describeEager(frame);
        matchOrKeep(frame, payload, offset);
    }

    void onOffer(Frame frame, Memory payload, long offset) {
        incoming.describeOffer(frame, loan.read(frame, payload, offset));
        if (incoming.bytes() < 0) {
            throw new ProtocolException("offered a message of " + incoming.bytes() + " bytes");
        }
        credit.onOffer(incoming.isTagged());
        matchOrKeep(frame, Memory.EMPTY, 0);
    }

    private void matchOrKeep(Frame frame, Memory payload, long offset) {
        Mailbox mailbox = mailboxes.of(frame.context);
        Receive receive = Receive.of(mailbox.match(rank, frame.tag));
        if (receive != null) {
            deliver(receive, incoming, payload, offset);
        } else if (mailbox.isClosed()) {
            release(incoming);
        } else {
            mailbox.keep(envelopes.copyOf(incoming, payload, offset));
        }
    }

    void admitHeldSends() {
        if (credit.isAtOfferLimit()) {
            frames.send(Wire.CREDIT, credit.raiseOfferLimit(), 0, 0);
        }
    }

    boolean isWithinCredit(int bytes) {
        return credit.allows(bytes);
    }

    /** Accounts for an eager message that a {@code Shortcut} has read. */
    void onTakenAtOnce(int bytes) {
        heard = true;
        credit.onEager(bytes);
        returnCredit(bytes);
    }

    /** Gives a message to the receive that it matched. */
    void deliver(Receive receive, Envelope envelope, Memory payload, long offset) {
        if (admit(receive, envelope)) {
            if (envelope.isOffer()) {
                rendezvous.begin(receive, envelope);
            } else if (receive.toDevice()) {
                uploads.startWhole(receive, payload, offset);
            } else {
                receive.put(copier, payload, offset, 0, receive.bytes);
                transfers.finish(receive);
            }
        }
        release(envelope);
    }

    /** Binds a receive to this peer, and returns whether its owner wants the message. */
    private boolean admit(Receive receive, Envelope envelope) {
        receive.matched = true;
        if (receive.peer == Transfer.ANY_PEER) {
            receive.peer = rank;
            wildcards.end(receive);
            transfers.begin(receive);
        }
        if (!receive.owner.admit(receive, envelope)) {
            return false;
        }
        if (envelope.bytes() > receive.bytes) {
            throw new IllegalStateException("a message was admitted to a buffer that is too short for it");
        }
        receive.bytes = envelope.bytes();
        return true;
    }

    /** Lets the peer send another message in place of this one. */
    void release(Envelope envelope) {
        if (envelope.isOffer()) {
            credit.releaseOffer(envelope.isTagged());
        } else {
            returnCredit(envelope.bytes());
        }
    }

    private void returnCredit(long payloadBytes) {
        long due = credit.releaseEager(payloadBytes);
        if (due > 0) {
            frames.send(Wire.CREDIT, 0, 0, due);
        }
    }

    /** See {@link FrameSink#landing}. */
    long landing(Frame frame) {
        Receive receive = plainReceiverOf(frame);
        if (receive == null || !receive.memory.isNative() || !link.mayLandIn(receive.memory, frame.length)) {
            return FrameSink.NOWHERE;
        }
        beginLanding(frame, receive);
        return receive.memory.address() + offsetOf(frame, receive);
    }

    @Nullable
    Memory landingInArray(Frame frame) {
        Receive receive = plainReceiverOf(frame);
        if (receive == null || receive.memory.array() == null) {
            return null;
        }
        Memory place = receive.memory.slice(offsetOf(frame, receive), frame.length);
        beginLanding(frame, receive);
        return place;
    }

    /** The receive that a frame's payload is for, if it only has to be copied there, which can be left to the link. */
    private @Nullable Receive plainReceiverOf(Frame frame) {
        Receive receive = null;
        if (frame.kind == Wire.DATA) {
            receive = rendezvous.receiverOf(frame);
        } else if (frame.kind == Wire.EAGER) {
            receive = Receive.of(mailboxes.of(frame.context).peek(rank, frame.tag));
        }
        return receive == null || receive.fold != null || receive.bytes < frame.length ? null : receive;
    }

    private static long offsetOf(Frame frame, Receive receive) {
        return receive.offset + (frame.kind == Wire.DATA ? frame.count : 0);
    }

    private void beginLanding(Frame frame, Receive receive) {
        if (frame.kind == Wire.DATA) {
            landing = receive;
            return;
        }
        credit.onEager(frame.length);
        incoming.describeEager(frame);
        mailboxes.of(frame.context).match(rank, frame.tag);
        // A refused message lands all the same: the receive is about to fail, and has the room.
        landing = receive;
        landingAdmitted = admit(receive, incoming);
    }

    void onLanded(Frame frame) {
        Receive receive = landing;
        landing = null;
        if (frame.kind == Wire.EAGER) {
            returnCredit(frame.length);
            if (receive != null && landingAdmitted) {
                transfers.finish(receive);
            }
        } else if (receive != null) {
            rendezvous.onArrived(receive, frame.length);
        }
    }

    /** Stops writing to the memory of a receive that has matched. It must not be used again. */
    void cancel(Receive receive) {
        // First, as it may run out of memory, and a cancel is only repeated for a receive that is still active.
        if (landing == receive) {
            link.abandonLanding();
            landing = null;
        }
        receive.settleDeviceCopies();
        transfers.end(receive);
        rendezvous.cancel(receive);
    }
}
