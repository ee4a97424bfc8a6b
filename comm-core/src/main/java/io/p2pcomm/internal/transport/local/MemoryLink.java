package io.p2pcomm.internal.transport.local;

import io.p2pcomm.internal.memory.Memory;
import io.p2pcomm.internal.transport.Frame;
import io.p2pcomm.internal.transport.FrameSink;
import io.p2pcomm.internal.transport.Link;
import java.util.List;
import java.util.Queue;
import java.util.concurrent.ArrayBlockingQueue;
import org.jspecify.annotations.Nullable;

/** A link through two queues on the heap. They are short, so that a program that needs buffering shows it in tests. */
public final class MemoryLink implements Link {
    private static final int QUEUED_FRAMES = 8;
    private static final int MAX_PAYLOAD = 64 << 10;

    private final Pipe in;
    private final Pipe out;
    private final Runnable wakePeer;
    private @Nullable FrameSink sink;

    private MemoryLink(Pipe in, Pipe out, Runnable wakePeer) {
        this.in = in;
        this.out = out;
        this.wakePeer = wakePeer;
    }

    /** Returns the ends for the ranks that sleep on {@code first} and {@code second}. */
    public static List<Link> pair(Doorbell first, Doorbell second) {
        Pipe forth = new Pipe();
        Pipe back = new Pipe();
        return List.of(new MemoryLink(back, forth, second::wakeup), new MemoryLink(forth, back, first::wakeup));
    }

    /** Returns a link from a rank to itself. */
    public static Link loopback() {
        Pipe pipe = new Pipe();
        return new MemoryLink(pipe, pipe, () -> {});
    }

    @Override
    public String name() {
        return "memory";
    }

    @Override
    public int maxPayload() {
        return MAX_PAYLOAD;
    }

    @Override
    public void open(FrameSink sink) {
        this.sink = sink;
    }

    @Override
    public boolean write(Frame frame, Memory payload, long offset, long content) {
        if (out.packets.size() == QUEUED_FRAMES) {
            return false;
        }
        out.packets.add(new Packet(frame.copy(), Memory.of(payload.toByteArray(offset, frame.length))));
        wakePeer.run();
        return true;
    }

    @Override
    public boolean poll() {
        FrameSink reader = sink;
        if (reader == null) {
            return false;
        }
        boolean ended = in.ended;
        Packet packet = in.packets.poll();
        if (packet != null) {
            wakePeer.run();
            reader.onFrame(packet.frame, packet.payload, 0);
        } else if (ended) {
            sink = null;
            reader.onEnd(FrameSink.Ending.CLOSED, "its link closed");
        }
        return packet != null || ended;
    }

    @Override
    public void close() {
        sink = null;
        out.ended = true;
        wakePeer.run();
    }

    private record Packet(Frame frame, Memory payload) {}

    private static final class Pipe {
        final Queue<Packet> packets = new ArrayBlockingQueue<>(QUEUED_FRAMES);
        volatile boolean ended;
    }
}
