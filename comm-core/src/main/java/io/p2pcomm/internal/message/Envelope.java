package io.p2pcomm.internal.message;

import io.p2pcomm.internal.memory.Memory;
import io.p2pcomm.internal.message.wire.LoanDescriptor;
import io.p2pcomm.internal.transport.Frame;
import org.jspecify.annotations.Nullable;

/** What has come of a message before it is matched: its header, and its payload or its offer. These are recycled. */
public final class Envelope {
    int source;
    long tag;
    private long signature;
    private long count;
    private long bytes;

    private boolean tagged;
    private boolean offered;
    private long senderId;
    private long region;
    private long regionOffset;

    private final Memory stored;

    /** When it was kept, as its mailbox counts. */
    long order;

    @Nullable
    Envelope next;

    /** Creates an envelope with no room for a payload, to describe each message of one source while it is read. */
    public Envelope(int source) {
        this.source = source;
        this.stored = Memory.EMPTY;
    }

    Envelope(Memory stored) {
        this.stored = stored;
    }

    public void describeEager(Frame frame) {
        describe(frame, frame.length, false);
    }

    public void describeOffer(Frame frame, LoanDescriptor loan) {
        describe(frame, loan.bytes(), true);
        senderId = loan.senderId();
        region = loan.region();
        regionOffset = loan.offset();
    }

    private void describe(Frame frame, long messageBytes, boolean isOffer) {
        tag = frame.tag;
        signature = frame.signature;
        count = frame.count;
        bytes = messageBytes;
        tagged = Mailbox.isTagged(frame.context);
        offered = isOffer;
    }

    /** The sender, as the job numbers it. */
    public int source() {
        return source;
    }

    public long tag() {
        return tag;
    }

    public long signature() {
        return signature;
    }

    public long count() {
        return count;
    }

    public long bytes() {
        return bytes;
    }

    /** Whether it is a point-to-point message. */
    public boolean isTagged() {
        return tagged;
    }

    /** Whether the data is still with the sender. Only then do the next three methods mean anything. */
    public boolean isOffer() {
        return offered;
    }

    public long senderId() {
        return senderId;
    }

    public long region() {
        return region;
    }

    public long regionOffset() {
        return regionOffset;
    }

    /** Holds an eager payload while no receive wants it. */
    public Memory stored() {
        return stored;
    }

    void copyHeaderFrom(Envelope other) {
        source = other.source;
        tag = other.tag;
        signature = other.signature;
        count = other.count;
        bytes = other.bytes;
        tagged = other.tagged;
        offered = other.offered;
        senderId = other.senderId;
        region = other.region;
        regionOffset = other.regionOffset;
    }

    /** For a collective's message, the number of the collective. */
    public long sequence() {
        return CollectiveMailbox.sequenceOf(tag);
    }
}
