package io.p2pcomm.internal.transport.tcp;

import io.p2pcomm.internal.memory.Memory;
import io.p2pcomm.internal.transport.Frame;

/**
 * Gives each long frame to the connection that has the fewest bytes on their way, and waits if that one is full. A
 * message is complete only when every connection has delivered its part. Filling each as far as it allows would be
 * slower, since a slow connection may take megabytes, which then queue in the network.
 */
final class Backlogs {
    /** Asking costs a system call for each connection, so on a fast network one answer serves several frames. */
    private static final long FRESH_NANOS = 200_000;

    private final FrameConnection[] connections;
    private final long[] bytes;
    private long askedAtNanos = System.nanoTime();
    private int last;

    Backlogs(FrameConnection[] connections) {
        this.connections = connections;
        this.bytes = new long[connections.length];
        for (FrameConnection connection : connections) {
            // Bytes that wait in the kernel cannot move to a connection that turns out to be faster.
            connection.limitUnsent(connection.writer.maxPayload());
        }
    }

    boolean write(Frame frame, Memory payload, long offset) {
        long nowNanos = System.nanoTime();
        if (nowNanos - askedAtNanos > FRESH_NANOS) {
            askedAtNanos = nowNanos;
            for (int i = 0; i < bytes.length; i++) {
                // Less than a frame counts as idle, since TCP delays the acknowledgement of a last short segment.
                // A whole frame must count: that is all the backlog of a full connection if the system does not tell.
                long backlog = connections[i].backlog();
                bytes[i] = backlog < connections[i].writer.maxPayload() ? 0 : backlog;
            }
        }
        // Among equals, the one whose turn is next.
        int least = (last + 1) % bytes.length;
        for (int step = 2; step <= bytes.length; step++) {
            int other = (last + step) % bytes.length;
            least = bytes[other] < bytes[least] ? other : least;
        }
        if (!connections[least].writer.write(frame, payload, offset)) {
            return false;
        }
        bytes[least] += frame.length;
        last = least;
        return true;
    }
}
