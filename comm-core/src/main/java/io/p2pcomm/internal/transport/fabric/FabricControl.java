package io.p2pcomm.internal.transport.fabric;

import io.p2pcomm.internal.memory.Memory;
import io.p2pcomm.internal.transport.Frame;
import io.p2pcomm.internal.transport.FrameSink;
import io.p2pcomm.internal.transport.Link;
import java.util.ArrayDeque;

/**
 * The TCP connection beside a fabric link. It carries the link's reports among the rank's own frames. It also holds those frames, and
 * the end of the connection, until the data that the peer sent before them has come over the fabric.
 */
final class FabricControl implements Link {
    /** The kind of a frame that {@link FabricLink#report} writes. */
    static final int REPORT = Frame.LINK_KIND;

    /** How long news waits for data that may have been lost with its sender. */
    private static final long HOLD_NANOS = 250_000_000;

    private record Held(Runnable news, long afterFrames, long untilNanos) {}

    private final FabricLink data;
    private final Link tcp;
    private final ArrayDeque<Held> held = new ArrayDeque<>();

    /** How many frames the peer has said are on their way. */
    private long promised;

    FabricControl(FabricLink data, Link tcp) {
        this.data = data;
        this.tcp = tcp;
    }

    @Override
    public String name() {
        return tcp.name();
    }

    @Override
    public int maxPayload() {
        return tcp.maxPayload();
    }

    @Override
    public void open(FrameSink sink) {
        tcp.open(new FrameSink() {
            @Override
            public void onFrame(Frame frame, Memory payload, long offset) {
                sink.onActivity();
                try {
                    Frame header = frame.copy();
                    byte[] bytes = payload.toByteArray(offset, frame.length);
                    if (frame.kind == REPORT) {
                        promised = frame.signature;
                        data.onReport(header, bytes);
                    } else {
                        hold(() -> sink.onFrame(header, Memory.of(bytes), 0));
                    }
                } catch (RuntimeException | Error thrown) {
                    sink.onFault(thrown);
                }
            }

            @Override
            public long landing(Frame frame) {
                return NOWHERE;
            }

            @Override
            public void onLanded(Frame frame) {}

            @Override
            public void onActivity() {
                sink.onActivity();
            }

            @Override
            public void onEnd(Ending ending, String detail) {
                hold(() -> sink.onEnd(ending, detail));
            }

            @Override
            public void onFault(Throwable fault) {
                sink.onFault(fault);
            }
        });
    }

    private void hold(Runnable news) {
        held.add(new Held(news, promised, System.nanoTime() + HOLD_NANOS));
        data.requestTurn();
    }

    /** Passes on the news that no longer has to wait. Returns whether any is left. */
    boolean release(long delivered) {
        while (!held.isEmpty()
                && (delivered >= held.element().afterFrames || System.nanoTime() - held.element().untilNanos > 0)) {
            held.remove().news.run();
        }
        return !held.isEmpty();
    }

    @Override
    public boolean write(Frame frame, Memory payload, long offset, long content) {
        if (frame.kind != REPORT) {
            data.promise();
        }
        return tcp.write(frame, payload, offset, content);
    }

    @Override
    public void heartbeat(Frame frame) {
        tcp.heartbeat(frame);
    }

    @Override
    public void close() {
        tcp.close();
    }
}
