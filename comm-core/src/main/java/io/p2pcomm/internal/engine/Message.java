package io.p2pcomm.internal.engine;

import io.p2pcomm.DataType;
import io.p2pcomm.internal.memory.Buffer;
import io.p2pcomm.internal.memory.Memory;
import io.p2pcomm.internal.message.Receive;
import io.p2pcomm.internal.message.Send;
import io.p2pcomm.internal.message.Transfer;
import io.p2pcomm.internal.message.match.Envelope;
import io.p2pcomm.internal.schedule.Shape;
import io.p2pcomm.internal.transport.Link;
import java.util.BitSet;
import org.jspecify.annotations.Nullable;

/** One point-to-point call, with its arguments checked. */
public final class Message extends Transaction implements Transfer.Owner {
    /** The longest encoded value or fence blob, which is checked before a peer's length is allocated. */
    public static final int MAX_VALUE_BYTES = 1 << 30;

    /** The ranks of the group that it may go to or come from. */
    final BitSet peers;

    final long tag;
    final Transfer transfer;
    private final Group group;
    private byte[] value = {};

    private Message(Group group, Verb verb, @Nullable Buffer buffer, BitSet peers, long tag) {
        this.group = group;
        this.verb = verb;
        this.peers = peers;
        this.tag = tag;
        this.type = buffer == null ? DataType.INT8 : buffer.type();
        this.signedCount = buffer == null ? 0 : buffer.count();
        this.signature = Signatures.pack(verb, -1, type, Shape.NO_ROOT, 0);
        int first = group.members().jobRank(peers.nextSetBit(0));
        if (verb == Verb.SEND || verb == Verb.SEND_VALUE) {
            Send outgoing = new Send(this, first);
            outgoing.label(group.messages.mailbox.context(), tag, signature, signedCount, Link.UNIQUE);
            transfer = outgoing;
            send = buffer;
        } else {
            transfer = peers.cardinality() == 1 ? new Receive(this, first) : new Receive(this, jobRanks(peers));
            recv = buffer;
        }
        if (buffer != null) {
            transfer.aim(buffer.memory(), 0, buffer.memory().bytes());
        }
    }

    /** The verb is {@code SEND} or {@code SEND_VALUE}. */
    public static Message send(Group group, Verb verb, Buffer buffer, int peer, long tag) {
        BitSet peers = new BitSet();
        peers.set(peer);
        return new Message(group, verb, buffer, peers, tag);
    }

    public static Message receive(Group group, Buffer buffer, BitSet peers, long tag) {
        return new Message(group, Verb.RECV, buffer, peers, tag);
    }

    public static Message receiveValue(Group group, BitSet peers, long tag) {
        return new Message(group, Verb.RECV_VALUE, null, peers, tag);
    }

    /** The rank that a finished receive heard from. */
    public int source() {
        return group.members().rankOf(transfer.peer());
    }

    public long receivedCount() {
        return transfer.bytes() / type.byteSize();
    }

    public byte[] receivedValue() {
        return value;
    }

    boolean isUnmatchedReceive() {
        return transfer instanceof Receive receive && !receive.isMatched();
    }

    @Override
    public void finished(Transfer finished) {
        group.messages.onFinished(this);
    }

    @Override
    public boolean admit(Receive receive, Envelope envelope) {
        boolean ofValue = verb == Verb.RECV_VALUE;
        long expected = Signatures.pack(ofValue ? Verb.SEND_VALUE : Verb.SEND, -1, type, Shape.NO_ROOT, 0);
        boolean fits = envelope.bytes() <= (ofValue ? MAX_VALUE_BYTES : receive.bytes());
        if (envelope.signature() != expected || !fits) {
            Signatures signatures = group.engine.signatures;
            group.failLater(new Failure(
                    Failure.Kind.MISMATCH,
                    envelope.source(),
                    "the message with tag " + tag + (fits ? " is of another type" : " is too long")
                            + " for its receive (#"
                            + sequence + "): rank " + source() + " called "
                            + signatures.describe(envelope.signature(), envelope.count()) + ", but rank "
                            + group.members().rank() + " called " + signatures.describe(signature, signedCount)));
            return false;
        }
        if (ofValue) {
            value = new byte[(int) envelope.bytes()];
            receive.aim(Memory.of(value), 0, value.length);
        }
        return true;
    }

    @Override
    String title() {
        return verb.label + " #" + sequence + (transfer instanceof Send ? " to " : " from ") + Members.list(peers)
                + " with tag " + tag;
    }

    private BitSet jobRanks(BitSet ranks) {
        BitSet jobRanks = new BitSet();
        ranks.stream().forEach(rank -> jobRanks.set(group.members().jobRank(rank)));
        return jobRanks;
    }
}
