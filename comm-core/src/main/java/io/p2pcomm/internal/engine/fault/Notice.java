package io.p2pcomm.internal.engine.fault;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.p2pcomm.internal.engine.call.Failure;
import io.p2pcomm.internal.message.Messenger;
import io.p2pcomm.internal.message.PeerLink;
import io.p2pcomm.internal.message.wire.ProtocolException;
import io.p2pcomm.internal.transport.Frame;
import java.util.Arrays;

/** What engines tell each other about a group, beside its messages. */
@SuppressWarnings({"EnumOrdinal", "ArrayRecordComponent"}) // The order is on the wire; notices are never compared.
public record Notice(Topic topic, long context, long tag, long signature, long count, byte[] payload) {
    public enum Topic {
        /** The group has failed. Tag: the culprit. Signature: the kind of failure. Count: how many collectives the sender completed. Payload: the detail. */
        FAILED,
        /** The sender has aborted the group. Payload: why. */
        ABORTED,
        /** The sender has shut the group down. Tag: how many collectives it completed. Signature, count: the last's. */
        LEFT,
        /** As {@link #LEFT}, but only once the connection closes: the sender's JVM is exiting. */
        EXITING,
        EXIT_SEEN,
        /** The sender no longer listens to this rank. Payload: why. */
        EVICTED,
        /** The sender has lost its connection with this rank, and can only say so through shared memory. */
        CUT_OFF,
        /** To a neighbour. Payload: the ranks of the job that the sender's next vote leaves out. See {@link Deaths}. */
        LEAVES_OUT,
        /** The sender has seen a neighbour's process go. Tag: that rank. */
        ENDED,
        /** The sender has long been in the collective with this tag, signature and count. */
        WAITING,
        /** The sender has begun the collective with this tag too. */
        ARRIVED,
        /** Tag: the code of a caller's operator. Payload: its name. */
        OPERATOR,
        /** Tag: where the sender's ring of slots for the group lies in its shared heap, or zero if it has none. */
        SLOTS,
        /** See {@link Agreement}. */
        PROPOSED,
        DECIDED,
        /** The sender has logged that the collective with this tag has waited long. */
        WARNED,
        /** Tag: which survey it is. */
        STATUS_ASKED,
        /** Tag: the question's. Payload: the sender's status. */
        STATUS_TOLD,
        /** Tag: the sender's clock. */
        TIME_ASKED,
        /** Tag: the question's. Count: the job's time. */
        TIME_TOLD
    }

    public static Notice of(Topic topic, long context, long tag, String text) {
        return new Notice(topic, context, tag, 0, 0, encode(text));
    }

    public static Notice failed(long context, Failure failure, long completed) {
        return new Notice(
                Topic.FAILED,
                context,
                failure.culprit(),
                failure.kind().ordinal(),
                completed,
                encode(failure.detail()));
    }

    public static Notice read(Frame frame, byte[] payload) {
        int index = frame.kind - Messenger.FIRST_NOTICE;
        if (index >= Topic.values().length) {
            throw new ProtocolException("sent a frame of unknown kind " + frame.kind);
        }
        return new Notice(Topic.values()[index], frame.context, frame.tag, frame.signature, frame.count, payload);
    }

    public Failure failure(int jobSize) {
        if (tag < 0 || tag >= jobSize || signature < 0 || signature >= Failure.Kind.values().length) {
            throw new ProtocolException("reported a failure of kind " + signature + " in rank " + tag);
        }
        return new Failure(Failure.Kind.values()[(int) signature], (int) tag, text());
    }

    public String text() {
        return new String(payload, UTF_8);
    }

    /** News of a failure, or of a vote, has to arrive even if this process ends next. */
    public void sendOver(PeerLink link) {
        if (topic == Topic.FAILED || topic == Topic.LEAVES_OUT) {
            link.tellUrgently(frame(), payload);
        } else {
            link.tell(frame(), payload);
        }
    }

    public Frame frame() {
        return new Frame()
                .set(Messenger.FIRST_NOTICE + topic.ordinal(), payload.length, context, tag, signature, count);
    }

    private static byte[] encode(String text) {
        byte[] bytes = text.getBytes(UTF_8);
        return Arrays.copyOf(bytes, Math.min(bytes.length, Messenger.MAX_NOTICE_BYTES));
    }
}
