package io.p2pcomm.internal.message;

import io.p2pcomm.internal.memory.Memory;
import io.p2pcomm.internal.transport.Frame;
import io.p2pcomm.internal.transport.FrameSink;
import java.lang.foreign.MemorySegment;
import org.jspecify.annotations.Nullable;

/** The messages from one peer up to their match: delivers or keeps each, and holds the peer to its credit. */
final class Inbound {
    final InboundRendezvous rendezvous;

    private final Messenger messenger;
    private final Peer peer;
    private final int window;
    private final Envelope incoming = new Envelope();
    private final long[] words = new long[Wire.WORDS];
    private final Memory wordsMemory = Memory.of(MemorySegment.ofArray(words));

    /** Credit that the peer has spent and not been given back. */
    private long creditSpent;

    private long creditToReturn;
    private int unmatchedOffers;

    /** The receive that the link is writing a payload to. */
    private @Nullable Receive landing;

    Inbound(Messenger messenger, Peer peer) {
        this.messenger = messenger;
        this.peer = peer;
        this.window = Wire.creditWindow(messenger.worldSize);
        this.rendezvous = new InboundRendezvous(messenger, peer, this);
        incoming.source = peer.rank;
    }

    int pump() {
        return rendezvous.pump();
    }

    void onEager(Frame frame, Memory payload, long offset) {
        openEager(frame);
        Mailbox mailbox = messenger.mailboxes.of(frame.context);
        Receive receive = mailbox.match(peer.rank, frame.tag);
        if (receive != null) {
            deliver(receive, incoming, payload, offset);
        } else if (mailbox.closed) {
            release(incoming);
        } else {
            Memory.copy(payload, offset, keep(mailbox, frame.length).stored, 0, frame.length);
        }
    }

    void onOffer(Frame frame, Memory payload, long offset) {
        readWords(frame, payload, offset);
        open(frame, words[Wire.WORD_BYTES], true);
        incoming.senderId = words[Wire.WORD_ID];
        incoming.region = words[Wire.WORD_REGION];
        incoming.regionOffset = words[Wire.WORD_OFFSET];
        if (incoming.bytes < 0) {
            throw new ProtocolException("offered a message of " + incoming.bytes + " bytes");
        }
        if (++unmatchedOffers > Wire.MAX_UNMATCHED_OFFERS) {
            throw new ProtocolException("offered more than " + Wire.MAX_UNMATCHED_OFFERS + " messages at once");
        }
        Mailbox mailbox = messenger.mailboxes.of(frame.context);
        Receive receive = mailbox.match(peer.rank, frame.tag);
        if (receive != null) {
            deliver(receive, incoming, Memory.EMPTY, 0);
        } else if (mailbox.closed) {
            release(incoming);
        } else {
            keep(mailbox, 0);
        }
    }

    long[] readWords(Frame frame, Memory payload, long offset) {
        if (frame.length != Wire.WORDS_BYTES) {
            throw new ProtocolException("sent a frame of kind " + frame.kind + " with " + frame.length + " bytes");
        }
        Memory.copy(payload, offset, wordsMemory, 0, Wire.WORDS_BYTES);
        return words;
    }

    private void openEager(Frame frame) {
        open(frame, frame.length, false);
        creditSpent += frame.length + Wire.EAGER_OVERHEAD;
        if (creditSpent > window) {
            throw new ProtocolException("sent more than its credit of " + window + " bytes");
        }
    }

    boolean isWithinCredit(int bytes) {
        return creditSpent + bytes + Wire.EAGER_OVERHEAD <= window;
    }

    void onTakenAtOnce(int bytes) {
        creditSpent += bytes + Wire.EAGER_OVERHEAD;
        returnCredit(bytes);
    }

    private void open(Frame frame, long bytes, boolean offered) {
        incoming.tag = frame.tag;
        incoming.signature = frame.signature;
        incoming.count = frame.count;
        incoming.bytes = bytes;
        incoming.offered = offered;
    }

    private Envelope keep(Mailbox mailbox, int payloadBytes) {
        Envelope kept = messenger.envelopes.take(payloadBytes);
        kept.copyHeaderFrom(incoming);
        mailbox.keep(kept);
        return kept;
    }

    /** Gives a message to the receive that it matched. */
    void deliver(Receive receive, Envelope envelope, Memory payload, long offset) {
        if (admit(receive, envelope)) {
            if (envelope.offered) {
                rendezvous.begin(receive, envelope);
            } else {
                if (receive.toDevice()) {
                    messenger.devices.staging().upload(receive, 0, payload, offset, receive.bytes);
                    receive.upload.await();
                } else {
                    receive.put(payload, offset, 0, receive.bytes);
                }
                finish(receive);
            }
        }
        release(envelope);
    }

    private boolean admit(Receive receive, Envelope envelope) {
        receive.matched = true;
        if (receive.peer == Transfer.ANY_PEER) {
            receive.peer = peer.rank;
            messenger.wildcards--;
            peer.transfers++;
        }
        if (!receive.owner.admit(receive, envelope)) {
            return false;
        }
        if (envelope.bytes > receive.bytes) {
            throw new IllegalStateException("a message was admitted to a buffer that is too short for it");
        }
        receive.bytes = envelope.bytes;
        return true;
    }

    /** Lets the peer send another message in place of this one. */
    void release(Envelope envelope) {
        if (envelope.offered) {
            unmatchedOffers--;
        } else {
            returnCredit(envelope.bytes);
        }
    }

    private void returnCredit(long payloadBytes) {
        creditToReturn += payloadBytes + Wire.EAGER_OVERHEAD;
        if (creditToReturn >= window / 2) {
            peer.frames.send(Wire.CREDIT, 0, 0, creditToReturn);
            creditSpent -= creditToReturn;
            creditToReturn = 0;
        }
    }

    long landing(Frame frame) {
        Receive receive = null;
        if (frame.kind == Wire.DATA) {
            receive = rendezvous.receiverOf(frame);
        } else if (frame.kind == Wire.EAGER) {
            receive = messenger.mailboxes.of(frame.context).peek(peer.rank, frame.tag);
        }
        if (receive == null || receive.fold != null || !receive.memory.isNative() || receive.bytes < frame.length) {
            return FrameSink.NOWHERE;
        }
        if (frame.kind == Wire.DATA) {
            landing = receive;
            return receive.memory.address() + receive.offset + frame.count;
        }
        openEager(frame);
        messenger.mailboxes.of(frame.context).match(peer.rank, frame.tag);
        // A refused message lands all the same: the receive is about to fail, and has the room.
        landing = receive;
        receive.arrived = admit(receive, incoming) ? 0 : -1;
        return receive.memory.address() + receive.offset;
    }

    void onLanded(Frame frame) {
        Receive receive = landing;
        landing = null;
        if (frame.kind == Wire.EAGER) {
            returnCredit(frame.length);
            if (receive != null && receive.arrived == 0) {
                finish(receive);
            }
        } else if (receive != null) {
            rendezvous.onArrived(receive, frame.length);
        }
    }

    void finish(Receive receive) {
        receive.active = false;
        peer.transfers--;
        receive.owner.finished(receive);
    }

    /** Stops writing to the memory of a receive that has matched. It must not be used again. */
    void cancel(Receive receive) {
        receive.active = false;
        peer.transfers--;
        if (landing == receive) {
            landing = null;
            peer.link.abandonLanding();
        }
        rendezvous.cancel(receive);
    }
}
