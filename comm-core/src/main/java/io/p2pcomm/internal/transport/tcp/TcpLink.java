package io.p2pcomm.internal.transport.tcp;

import io.netty.util.concurrent.Future;
import io.p2pcomm.internal.memory.Memory;
import io.p2pcomm.internal.transport.Frame;
import io.p2pcomm.internal.transport.FrameSink;
import io.p2pcomm.internal.transport.FrameSink.Ending;
import io.p2pcomm.internal.transport.Link;
import java.util.List;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/**
 * A link over one or more connections whose handshakes are done. Frames arrive while the rank polls its {@link
 * SocketPoller}.
 *
 * <p>Short frames take the first connection. Long ones are spread over all by {@link Backlogs}.
 * All frames are numbered and delivered in that order. One that comes early waits in its
 * socket, so its payload still goes straight to its destination.
 *
 * <p>Heartbeats are numbered too, and go on every connection. So a connection that stops passing frames silences the
 * whole link, and the peer timeout applies to each.
 */
public final class TcpLink implements Link {
    /**
     * The receiver can start on a short first frame while the rest is sent. And BBR, which paces by the rate that it has
     * seen, underrates a fast link that only ever has long writes: 1 MiB on loopback then takes 1.7 times as long.
     */
    private static final int FIRST_PAYLOAD = 256 << 10;

    /**
     * Once a connection has ended, how long the others may be silent before the link ends too. An orderly close gets
     * longer, since the peer's last words may need to be sent again.
     */
    private static final long AFTER_RESET_MILLIS = 400;

    private static final long AFTER_CLOSE_MILLIS = 1000;

    private final FrameOrder order = new FrameOrder();
    private final FrameConnection[] connections;
    private final int maxPayload;

    /** Null if there is one connection. */
    private final @Nullable Backlogs backlogs;

    private @Nullable FrameSink sink;

    /** How the first connection to close did so. */
    private @Nullable String whyClosed;

    private @Nullable Future<?> silenceCheck;
    private boolean readSinceCheck;
    private boolean ended;

    /** Both ends have to put the same connection first. */
    public TcpLink(List<Connection> joined, Slabs slabs) {
        Slabs used = joined.size() == 1 ? slabs : slabs.forSpreading();
        this.connections = joined.stream()
                .map(connection -> new FrameConnection(this, connection, order, used))
                .toArray(FrameConnection[]::new);
        this.maxPayload = connections[0].writer.maxPayload();
        this.backlogs = connections.length == 1 ? null : new Backlogs(connections);
    }

    @Override
    public String name() {
        return "tcp";
    }

    @Override
    public int connections() {
        return connections.length;
    }

    @Override
    public int maxPayload() {
        return maxPayload;
    }

    @Override
    public int firstPayload() {
        return Math.min(maxPayload, FIRST_PAYLOAD);
    }

    @Override
    public void open(FrameSink sink) {
        this.sink = sink;
        for (FrameConnection connection : connections) {
            connection.open(sink);
        }
        deliverDue();
        for (FrameConnection connection : connections) {
            if (connection.endedWhileJoining()) {
                connection.end();
            }
        }
        endIfStuck();
    }

    @Override
    public boolean write(Frame frame, Memory payload, long offset, long content) {
        if (backlogs == null || frame.length < maxPayload / 4) {
            return connections[0].writer.write(frame, payload, offset);
        }
        // A frame of middle size changes connection only to get past a queue, since an idle connection starts slowly.
        return (frame.length < maxPayload && connections[0].writer.write(frame, payload, offset))
                || backlogs.write(frame, payload, offset);
    }

    @Override
    public void heartbeat(Frame frame) {
        for (FrameConnection connection : connections) {
            connection.writer.write(frame, Memory.EMPTY, 0);
        }
    }

    @Override
    public boolean needsPoller() {
        return true;
    }

    @Override
    public long mark() {
        return order.written;
    }

    @Override
    public boolean passed(long mark) {
        for (FrameConnection connection : connections) {
            if (!connection.writer.passed(mark)) {
                return false;
            }
        }
        return true;
    }

    @Override
    public void copyUnsent() {
        for (FrameConnection connection : connections) {
            connection.writer.copyUnsent();
        }
    }

    @Override
    public void abandonLanding() {
        for (int i = 0; sink != null && i < connections.length; i++) {
            connections[i].reader().abandonLanding();
        }
    }

    @Override
    public void close() {
        ended = true;
        if (silenceCheck != null) {
            silenceCheck.cancel(false);
        }
        for (FrameConnection connection : connections) {
            connection.close();
        }
    }

    void afterRead() {
        readSinceCheck = true;
        deliverDue();
        endIfStuck();
    }

    private void deliverDue() {
        for (boolean delivered = true; delivered; ) {
            delivered = false;
            for (FrameConnection connection : connections) {
                delivered |= connection.reader().resume();
            }
        }
        for (FrameConnection connection : connections) {
            connection.pauseIfHeld();
        }
    }

    /**
     * The peer's last words may still be coming on the other connections, so the link ends only once they have ended or
     * fallen silent. If just this one was cut, the peer learns of it from the end of the others.
     */
    void onClosed(@Nullable String error) {
        boolean first = whyClosed == null;
        if (first) {
            whyClosed = "its connection closed" + (error == null ? "" : " (" + error + ")");
        }
        endIfStuck();
        if (connections.length > 1) {
            for (FrameConnection connection : connections) {
                connection.endOutput();
            }
        }
        if (first && !ended) {
            endAfterSilence(error == null ? AFTER_CLOSE_MILLIS : AFTER_RESET_MILLIS);
        }
    }

    private void endAfterSilence(long millis) {
        readSinceCheck = false;
        silenceCheck = connections[0].schedule(
                () -> {
                    if (readSinceCheck) {
                        endAfterSilence(millis);
                    } else {
                        stopReading();
                    }
                },
                millis);
    }

    private void endIfStuck() {
        for (FrameConnection connection : connections) {
            if (!connection.isStuck()) {
                return;
            }
        }
        stopReading();
    }

    private void stopReading() {
        for (FrameConnection connection : connections) {
            connection.reader().discard();
            connection.pauseIfHeld();
        }
        if (whyClosed != null) {
            end(Ending.CLOSED, whyClosed);
        } else if (!ended) {
            sink().onEnd(Ending.BROKEN, "it left out frame " + Integer.toUnsignedString(order.due));
        }
    }

    void onFault(Throwable fault) {
        if (!ended) {
            sink().onFault(fault);
            end(Ending.CLOSED, "this rank could not go on with its connection");
        }
    }

    void end(Ending ending, String detail) {
        if (!ended) {
            ended = true;
            sink().onEnd(ending, detail);
        }
    }

    private FrameSink sink() {
        return Objects.requireNonNull(sink);
    }
}
