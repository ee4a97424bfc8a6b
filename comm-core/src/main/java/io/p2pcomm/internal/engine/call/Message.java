package io.p2pcomm.internal.engine.call;

import io.p2pcomm.DataType;
import io.p2pcomm.internal.memory.Buffer;
import io.p2pcomm.internal.memory.Memory;
import io.p2pcomm.internal.message.Envelope;
import io.p2pcomm.internal.message.Receive;
import io.p2pcomm.internal.message.Send;
import io.p2pcomm.internal.message.Transfer;
import io.p2pcomm.internal.schedule.Shape;
import io.p2pcomm.internal.transport.Link;
import java.util.BitSet;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** One point-to-point call, with its arguments checked. */
public final class Message extends GroupCall implements Transfer.Owner {
    /** The longest encoded value or fence blob, which is checked before a peer's length is allocated. */
    public static final int MAX_VALUE_BYTES = 1 << 30;

    /** Hears how a message goes. It is called in the middle of a link's work, so it should only take note. */
    public interface Watcher {
        void onFinished(Message message);

        /** A thread has begun or ceased to wait for it. */
        void onAwaited(Message message, boolean byAny);

        /** A receive has matched a message that is too long or, if it {@code fits}, of another type. */
        void onMismatch(Message receive, Envelope sent, boolean fits);
    }

    private final Members members;
    private final BitSet peers;
    private final long tag;
    private final Transfer transfer;
    private @Nullable Watcher watcher;
    private byte[] value = {};
    private int waiters;

    private Message(Members members, Verb verb, @Nullable Buffer buffer, BitSet peers, long tag) {
        this.members = members;
        this.verb = verb;
        this.peers = peers;
        this.tag = tag;
        this.type = buffer == null ? DataType.INT8 : buffer.type();
        this.signedCount = buffer == null ? 0 : buffer.count();
        this.signature = Signatures.pack(verb, -1, type, Shape.NO_ROOT, 0);
        int first = members.jobRank(peers.nextSetBit(0));
        if (verb == Verb.SEND || verb == Verb.SEND_VALUE) {
            transfer = new Send(this, first);
            send = buffer;
        } else {
            transfer = peers.cardinality() == 1 ? new Receive(this, first) : new Receive(this, members.jobRanks(peers));
            recv = buffer;
        }
        if (buffer != null) {
            transfer.aim(buffer.memory(), 0, buffer.memory().bytes());
        }
    }

    /** The verb is {@code SEND} or {@code SEND_VALUE}. */
    public static Message send(Members members, Verb verb, Buffer buffer, int peer, long tag) {
        BitSet peers = new BitSet();
        peers.set(peer);
        return new Message(members, verb, buffer, peers, tag);
    }

    public static Message receive(Members members, Buffer buffer, BitSet peers, long tag) {
        return new Message(members, Verb.RECV, buffer, peers, tag);
    }

    public static Message receiveValue(Members members, BitSet peers, long tag) {
        return new Message(members, Verb.RECV_VALUE, null, peers, tag);
    }

    /** A receive that is never posted. It ends when its message is in the mailbox. */
    public static Message probe(Members members, BitSet peer, long tag) {
        return new Message(members, Verb.PROBE, null, peer, tag);
    }

    public void onProbed(Envelope message) {
        signedCount = message.count();
    }

    /** The rank that a finished receive heard from. */
    public int source() {
        return members.rankOf(transfer.peer());
    }

    public long receivedCount() {
        return verb == Verb.PROBE ? signedCount : transfer.bytes() / type.byteSize();
    }

    public byte[] receivedValue() {
        return value;
    }

    /** The ranks of the group that it may go to or come from. The set must not be changed. */
    public BitSet peers() {
        return peers;
    }

    public long tag() {
        return tag;
    }

    public Verb verb() {
        return verb;
    }

    public Transfer transfer() {
        return transfer;
    }

    /** Gives the call its number among the group's point-to-point calls, and the context of their mailbox. */
    public void stamp(long sequence, long context, Watcher watcher) {
        this.sequence = sequence;
        this.watcher = watcher;
        if (transfer instanceof Send outgoing) {
            outgoing.label(context, tag, signature, signedCount, Link.UNIQUE);
        }
    }

    /** Whether its transfer has started, and has neither finished nor been cancelled. */
    public boolean isUnderWay() {
        return transfer.isActive();
    }

    public boolean isUnmatchedReceive() {
        return transfer instanceof Receive receive && !receive.isMatched();
    }

    @Override
    public void finished(Transfer finished) {
        if (watcher != null) {
            watcher.onFinished(this);
        }
    }

    @Override
    void releaseArguments(boolean failed) {
        watcher = null;
    }

    @Override
    public boolean admit(Receive receive, Envelope envelope) {
        boolean ofValue = verb == Verb.RECV_VALUE;
        long expected = Signatures.pack(ofValue ? Verb.SEND_VALUE : Verb.SEND, -1, type, Shape.NO_ROOT, 0);
        boolean fits = envelope.bytes() <= (ofValue ? MAX_VALUE_BYTES : receive.bytes());
        if (envelope.signature() != expected || !fits) {
            Objects.requireNonNull(watcher).onMismatch(this, envelope, fits);
            return false;
        }
        if (ofValue) {
            value = new byte[(int) envelope.bytes()];
            receive.aim(Memory.of(value), 0, value.length);
        }
        return true;
    }

    @Override
    public String title() {
        return verb.label + " #" + sequence + (transfer instanceof Send ? " to " : " from ") + Members.list(peers)
                + " with tag " + tag;
    }

    @Override
    long bytes() {
        return transfer.bytes();
    }

    @Override
    protected void onWaiters(int change) {
        waiters += change;
        if (watcher != null && !isDone()) {
            watcher.onAwaited(this, waiters > 0);
        }
    }
}
