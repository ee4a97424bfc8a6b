package io.p2pcomm.internal.engine;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.p2pcomm.internal.message.Messenger;
import io.p2pcomm.internal.message.Peer;
import io.p2pcomm.internal.message.wire.ProtocolException;
import io.p2pcomm.internal.transport.Frame;
import java.util.Arrays;

/** What engines tell each other about a group, beside its messages. */
@SuppressWarnings({"EnumOrdinal", "ArrayRecordComponent"}) // The order is on the wire; notices are never compared.
record Notice(Kind kind, long context, long tag, long signature, long count, byte[] payload) {
    enum Kind {
        /** The group has failed. Tag: the culprit. Signature: the kind of failure. Payload: the detail. */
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
        /** The sender has long been in the collective with this tag, signature and count. */
        WAITING,
        /** The sender has begun the collective with this tag too. */
        ARRIVED,
        /** Tag: the code of a caller's operator. Payload: its name. */
        OPERATOR,
        /** See {@link Agreement}. */
        PROPOSED,
        DECIDED
    }

    static Notice of(Kind kind, long context, long tag, String text) {
        return new Notice(kind, context, tag, 0, 0, encode(text));
    }

    static Notice failed(long context, Failure failure) {
        return new Notice(
                Kind.FAILED, context, failure.culprit(), failure.kind().ordinal(), 0, encode(failure.detail()));
    }

    static Notice read(Frame frame, byte[] payload) {
        int index = frame.kind - Messenger.FIRST_NOTICE;
        if (index >= Kind.values().length) {
            throw new ProtocolException("sent a frame of unknown kind " + frame.kind);
        }
        return new Notice(Kind.values()[index], frame.context, frame.tag, frame.signature, frame.count, payload);
    }

    Failure failure(int jobSize) {
        if (tag < 0 || tag >= jobSize || signature < 0 || signature >= Failure.Kind.values().length) {
            throw new ProtocolException("reported a failure of kind " + signature + " in rank " + tag);
        }
        return new Failure(Failure.Kind.values()[(int) signature], (int) tag, text());
    }

    String text() {
        return new String(payload, UTF_8);
    }

    Frame frame() {
        return new Frame().set(Messenger.FIRST_NOTICE + kind.ordinal(), payload.length, context, tag, signature, count);
    }

    void sendTo(Peer peer) {
        if (kind == Kind.FAILED) {
            peer.tellUrgently(frame(), payload);
        } else {
            peer.tell(frame(), payload);
        }
    }

    private static byte[] encode(String text) {
        byte[] bytes = text.getBytes(UTF_8);
        return Arrays.copyOf(bytes, Math.min(bytes.length, Messenger.MAX_NOTICE_BYTES));
    }
}
