package io.p2pcomm.internal.bootstrap.mesh;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.p2pcomm.CommException;
import io.p2pcomm.CommTimeoutException;
import io.p2pcomm.PeerFailedException;
import java.net.ProtocolException;
import java.nio.ByteBuffer;

/**
 * The last message of a rank that gives up joining. It lets the peers blame the right rank: a connection that ends
 * without one belonged to a rank that died.
 */
record JoinFailure(byte kind, int culprit, String text) {
    /** The sender's deadline passed. */
    static final byte TIMED_OUT = 'T';
    /** The culprit gave up, for the reason in the text. */
    static final byte FAILED = 'F';

    private static final int HEADER_BYTES = 1 + Integer.BYTES;
    private static final int LONGEST_TEXT = 4000;

    /** Returns what to tell the peers of a rank that is about to throw. */
    static JoinFailure of(int rank, RuntimeException failure) {
        String text = String.valueOf(failure.getMessage());
        return switch (failure) {
            case PeerFailedException peer -> new JoinFailure(FAILED, peer.rank(), text);
            case CommTimeoutException _ -> new JoinFailure(TIMED_OUT, rank, text);
            default -> gaveUp(rank, text);
        };
    }

    static JoinFailure gaveUp(int rank, String reason) {
        return new JoinFailure(FAILED, rank, "rank " + rank + " gave up joining: " + reason);
    }

    static JoinFailure decode(byte[] message, int worldSize) throws ProtocolException {
        if (message.length >= HEADER_BYTES && (message[0] == TIMED_OUT || message[0] == FAILED)) {
            int culprit = ByteBuffer.wrap(message).getInt(1);
            if (culprit >= 0 && culprit < worldSize) {
                return new JoinFailure(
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
