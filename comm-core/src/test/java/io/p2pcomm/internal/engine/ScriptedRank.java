package io.p2pcomm.internal.engine;

import io.p2pcomm.CommException;
import io.p2pcomm.internal.engine.fault.Notice;
import io.p2pcomm.internal.engine.fault.Witnesses;
import io.p2pcomm.internal.engine.group.Group;
import io.p2pcomm.internal.engine.group.Observation;
import io.p2pcomm.internal.engine.group.Tuning;
import io.p2pcomm.internal.engine.progress.RankLock;
import io.p2pcomm.internal.memory.Memory;
import io.p2pcomm.internal.memory.NativeLoops;
import io.p2pcomm.internal.message.Route;
import io.p2pcomm.internal.message.staging.Devices;
import io.p2pcomm.internal.transport.Frame;
import io.p2pcomm.internal.transport.FrameSink;
import io.p2pcomm.internal.transport.Link;
import io.p2pcomm.internal.transport.local.Doorbell;
import io.p2pcomm.internal.transport.local.MemoryLink;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.function.Supplier;

/** A live engine as rank 0 of 3, whose peers say what a test makes them say. */
final class ScriptedRank implements AutoCloseable {
    final Communicator world;
    final Group group;
    final Engine engine;
    private final List<Wire> wires = List.of(new Wire(), new Wire());

    ScriptedRank() {
        this(Duration.ofMinutes(1));
    }

    /** The peers' timeout sets the pace of heartbeats. */
    ScriptedRank(Duration peersTimeout) {
        Duration ample = Duration.ofMinutes(1);
        Tuning tuning = new Tuning(
                ample,
                peersTimeout,
                ample,
                ample,
                Set.of(),
                List.of(0, 0, 0),
                true,
                true,
                true,
                new Observation(0, Duration.ZERO, Optional.empty(), false));
        List<Route> routes =
                List.of(Route.over(MemoryLink.loopback()), Route.over(wires.get(0)), Route.over(wires.get(1)));
        RankLock lock = new RankLock();
        Devices none = new Devices("none");
        lock.lock();
        try {
            engine = new Engine(
                    new Engine.Connections(
                            0,
                            lock,
                            new Doorbell(),
                            routes,
                            null,
                            NativeLoops.best(),
                            none,
                            Witnesses.IN_MEMORY,
                            () -> {}),
                    tuning);
        } finally {
            lock.unlock();
        }
        world = engine.world;
        group = world.group();
    }

    /** Delivers a frame whole, or lets its payload land as TCP does if the engine has a place for it. */
    void hear(int peer, Frame frame, byte[] payload, boolean mayLand) {
        locked(() -> {
            Wire wire = wires.get(peer - 1);
            if (!wire.closed) {
                long address = mayLand ? wire.sink.landing(frame) : FrameSink.NOWHERE;
                if (address == FrameSink.NOWHERE) {
                    wire.sink.onFrame(frame, Memory.of(payload), 0);
                } else {
                    Memory.of(payload).copyTo(0, address, payload.length);
                    wire.sink.onLanded(frame);
                }
            }
        });
    }

    void locked(Runnable action) {
        engine.loop.locked(action);
    }

    <T> T locked(Supplier<T> action) {
        return engine.loop.locked(action);
    }

    void hear(int peer, Notice notice) {
        hear(peer, notice.frame(), notice.payload(), false);
    }

    /** Makes the background thread's next write to a peer throw. */
    void breakNextWrite(int peer, Error error) {
        locked(() -> wires.get(peer - 1).error = error);
    }

    void tick() {
        locked(() -> engine.loop.guarded(engine.progress::tick));
    }

    /** Makes a peer's link refuse all writes, or take them again. */
    void clog(int peer, boolean clogged) {
        locked(() -> wires.get(peer - 1).clogged = clogged);
    }

    List<Frame> sentTo(int peer) {
        return locked(() -> List.copyOf(wires.get(peer - 1).sent));
    }

    void hangUp() {
        locked(() -> wires.forEach(wire -> wire.sink.onEnd(FrameSink.Ending.CLOSED, "it hung up")));
        tick();
    }

    @Override
    public void close() {
        hangUp();
        try {
            world.shutDown();
        } catch (CommException _) {
            // It reports what the peers have done to it.
        }
    }

    private static final class Wire implements Link {
        final List<Frame> sent = new ArrayList<>();
        FrameSink sink;
        Error error;
        boolean clogged;
        boolean closed;

        @Override
        public String name() {
            return "scripted";
        }

        @Override
        public int maxPayload() {
            return 1024;
        }

        @Override
        public void open(FrameSink opened) {
            sink = opened;
        }

        @Override
        public boolean write(Frame frame, Memory payload, long offset, long content) {
            Error once = error;
            if (once != null && Thread.currentThread().getName().startsWith("p2pcomm-progress")) {
                error = null;
                throw once;
            }
            return !clogged && sent.add(frame.copy());
        }

        @Override
        public void close() {
            closed = true;
        }
    }
}
