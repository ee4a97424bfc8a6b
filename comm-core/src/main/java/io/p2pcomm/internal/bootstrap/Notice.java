package io.p2pcomm.internal.bootstrap;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.p2pcomm.CommException;
import io.p2pcomm.CommTimeoutException;
import io.p2pcomm.PeerFailedException;
import java.net.ProtocolException;
import java.nio.ByteBuffer;

/**
 * A rank's last message when it gives up joining, so that its peers blame the right rank: a connection that ends
 * without one belonged to a rank that died.
 */
record Notice(byte kind, int culprit, String text) {
    /** The sender's deadline passed. */
    static final byte TIMED_OUT = 'T';
    /** The culprit gave up, for the reason in the text. */
    static final byte FAILED = 'F';

    private static final int HEADER_BYTES = 1 + Integer.BYTES;
    private static final int LONGEST_TEXT = 4000;

    /** Returns what to tell the peers of a rank that is about to throw. */
    static Notice of(int rank, RuntimeException failure) {
        String text = String.valueOf(failure.getMessage());
        return switch (failure) {
            case PeerFailedException peer -> new Notice(FAILED, peer.rank(), text);
            case CommTimeoutException _ -> new Notice(TIMED_OUT, rank, text);
            default -> gaveUp(rank, text);
        };
    }

    static Notice gaveUp(int rank, String reason) {
        return new Notice(FAILED, rank, "rank " + rank + " gave up joining: " + reason);
    }

    static Notice decode(byte[] message, int worldSize) throws ProtocolException {
        if (message.length >= HEADER_BYTES && (message[0] == TIMED_OUT || message[0] == FAILED)) {
            int culprit = ByteBuffer.wrap(message).getInt(1);
            if (culprit >= 0 && culprit < worldSize) {
                return new Notice(
                        message[0], culprit, new String(message, HEADER_BYTES, message.length - HEADER_BYTES, UTF_8));
            }
        }
        throw new ProtocolException("a message of no known kind");
    }

    byte[] encode() {
        byte[] bytes = text.substring(0, Math.min(text.length(), LONGEST_TEXT)).getBytes(UTF_8);
        return ByteBuffer.allocate(HEADER_BYTES + bytes.length)
                .put(kind)
                .putInt(culprit)
                .put(bytes)
                .array();
    }

    CommException toException() {
        return kind == TIMED_OUT ? new CommTimeoutException(text) : new PeerFailedException(culprit, text);
    }
}
