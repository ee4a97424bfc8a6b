package io.p2pcomm.internal.bootstrap.mesh;

import io.p2pcomm.PeerFailedException;
import io.p2pcomm.internal.transport.tcp.Connection;
import java.net.ProtocolException;
import java.nio.ByteBuffer;
import java.util.Arrays;
import org.jspecify.annotations.Nullable;

/**
 * Another rank that is connected while the job joins. It sends one blob of bytes for each {@link Mesh#exchange}, and a
 * {@link JoinFailure} if it gives up.
 */
final class JoiningPeer {
    static final int BLOB_LIMIT_BYTES = 64 * 1024;
    private static final byte BLOB = 'B';

    private final int rank;
    private final int worldSize;
    private final Connection connection;
    private byte @Nullable [] blob;

    JoiningPeer(int rank, int worldSize, Connection connection) {
        this.rank = rank;
        this.worldSize = worldSize;
        this.connection = connection;
    }

    static byte[] encode(byte[] blob) {
        return ByteBuffer.allocate(1 + blob.length).put(BLOB).put(blob).array();
    }

    int rank() {
        return rank;
    }

    Connection connection() {
        return connection;
    }

    boolean hasBlob() {
        return blob != null;
    }

    /** Tells whether the connection has ended with nothing left to read. */
    boolean hasDied() {
        return connection.ended() && !connection.hasUnread();
    }

    byte[] takeBlob() {
        byte[] taken = blob;
        if (taken == null) {
            throw new IllegalStateException("rank " + rank + "'s blob has not come");
        }
        blob = null;
        return taken;
    }

    /**
     * Reads at most one message, and returns it if it is a report of failure.
     *
     * @throws PeerFailedException if the connection has ended and nothing is left to read
     */
    @Nullable
    JoinFailure read() {
        try {
            byte[] message = connection.receive(1 + BLOB_LIMIT_BYTES);
            if (message == null) {
                if (connection.ended()) {
                    throw new PeerFailedException(
                            rank,
                            "rank " + rank + " died while the job was joining, or was cut off (" + connection.whyEnded()
                                    + ")");
                }
                return null;
            }
            if (message.length > 0 && message[0] == BLOB && blob == null) {
                blob = Arrays.copyOfRange(message, 1, message.length);
                return null;
            }
            return JoinFailure.decode(message, worldSize);
        } catch (ProtocolException e) {
            throw new PeerFailedException(
                    rank, "rank " + rank + " sent " + e.getMessage() + " while the job was joining");
        }
    }
}
