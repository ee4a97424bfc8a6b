package io.p2pcomm.internal.launcher;

import io.p2pcomm.CommOptions;
import io.p2pcomm.Rendezvous;
import io.p2pcomm.internal.bootstrap.Job;
import io.p2pcomm.internal.bootstrap.config.Settings;
import io.p2pcomm.internal.bootstrap.mesh.Mesh;
import io.p2pcomm.internal.launcher.LauncherMessage.Subject;
import io.p2pcomm.internal.transport.tcp.Connection;
import io.p2pcomm.internal.transport.tcp.SocketPoller;
import java.io.IOException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.function.ObjIntConsumer;

/**
 * A launcher's connections with the launchers of the other hosts. They are made as ranks make theirs, but no communicator is
 * built on them: that would fail as a whole with any one host, whereas here each connection stands alone.
 *
 * <p>The thread that joins owns the connections until it calls {@link #start}. Then a thread of the mesh's own does, and any
 * thread may call the other methods.
 */
public final class LauncherMesh implements AutoCloseable {
    private static final long POLL_NANOS = 100_000_000;
    private static final int HEARTBEATS_PER_TIMEOUT = 6;
    private static final Duration TO_SAY_GOODBYE = Duration.ofSeconds(2);

    private static final class OtherLauncher {
        final int host;
        final Connection connection;
        volatile long silentNanos;
        volatile boolean ended;

        OtherLauncher(int host, Connection connection) {
            this.host = host;
            this.connection = connection;
        }
    }

    private final SocketPoller network;
    private final long timeoutNanos;
    private final List<OtherLauncher> others = new ArrayList<>();
    private final List<byte[]> cards;
    private final Queue<LauncherMessage> outbox = new ConcurrentLinkedQueue<>();
    private volatile Thread owner = Thread.currentThread();
    private volatile boolean closing;

    /** Waits for the other launchers, up to the init timeout, and gives each of them this one's card. */
    public LauncherMesh(Rendezvous master, int host, int hosts, CommOptions options, byte[] card) {
        Settings settings = Settings.resolve(options, System.getenv());
        timeoutNanos = settings.peerTimeout().toNanos();
        network = new SocketPoller(settings.portable(), thread -> thread.equals(owner));
        try {
            Mesh mesh = Job.of(master, host, hosts).connect(network, settings);
            cards = mesh.exchange(card);
            mesh.finish();
            for (int other = 0; other < hosts; other++) {
                if (other != host) {
                    others.add(new OtherLauncher(other, mesh.connection(other)));
                }
            }
        } catch (RuntimeException | Error e) {
            network.close();
            throw e;
        }
    }

    /** All launchers' cards, by host. */
    public List<byte[]> cards() {
        return cards;
    }

    /** Passes each message, with its sender's host, to the listener, on the mesh's thread. */
    public void start(ObjIntConsumer<LauncherMessage> listener) {
        owner = Thread.ofPlatform().daemon().name("p2pcomm-launchers").unstarted(() -> run(listener));
        owner.start();
    }

    public void tellAll(LauncherMessage message) {
        outbox.add(message);
        network.wakeup();
    }

    /** The other hosts whose launchers have neither ended nor been silent for the peer timeout. One that was silent may return. */
    public List<Integer> hostsInTouch() {
        return others.stream()
                .filter(other -> !other.ended && other.silentNanos <= timeoutNanos)
                .map(other -> other.host)
                .toList();
    }

    private void run(ObjIntConsumer<LauncherMessage> listener) {
        try {
            long sinceHeartbeat = 0;
            while (!closing) {
                long passed = turn(listener);
                sinceHeartbeat += passed;
                if (sinceHeartbeat >= timeoutNanos / HEARTBEATS_PER_TIMEOUT) {
                    sinceHeartbeat = 0;
                    outbox.add(LauncherMessage.of(Subject.HEARTBEAT, 0));
                }
            }
            // A socket that is closed with bytes unread is reset, and loses what it has yet to send. So the other end
            // closes it.
            outbox.add(LauncherMessage.of(Subject.GOODBYE, 0));
            for (long waited = 0;
                    waited < TO_SAY_GOODBYE.toNanos() && !hostsInTouch().isEmpty(); ) {
                waited += turn(listener);
            }
        } finally {
            others.forEach(other -> other.ended = true);
            network.close();
        }
    }

    /** Returns how long the turn took, but for any time in which this process was stopped. */
    private long turn(ObjIntConsumer<LauncherMessage> listener) {
        long start = System.nanoTime();
        List<OtherLauncher> open = others.stream().filter(other -> !other.ended).toList();
        for (LauncherMessage message; (message = outbox.poll()) != null; ) {
            Connection.sendToAll(open.stream().map(other -> other.connection).toList(), message.encode());
        }
        network.poll(POLL_NANOS);
        long passed = Math.min(System.nanoTime() - start, 2 * POLL_NANOS);
        open.forEach(other -> read(other, passed, listener));
        return passed;
    }

    private static void read(OtherLauncher other, long passedNanos, ObjIntConsumer<LauncherMessage> listener) {
        long silentNanos = other.silentNanos + passedNanos;
        boolean ended = other.connection.ended();
        try {
            for (byte[] bytes; (bytes = other.connection.receive(LauncherMessage.MAX_BYTES)) != null; ) {
                LauncherMessage message = LauncherMessage.decode(bytes);
                silentNanos = 0;
                ended |= message.subject() == Subject.GOODBYE;
                listener.accept(message, other.host);
            }
        } catch (IOException _) {
            ended = true;
        }
        other.silentNanos = silentNanos;
        if (ended) {
            other.connection.close();
            other.ended = true;
        }
    }

    /** Waits a short time for the others to have read all that was said. Call it after {@link #start}. */
    @Override
    public void close() {
        closing = true;
        network.wakeup();
        try {
            owner.join();
        } catch (InterruptedException _) {
            Thread.currentThread().interrupt();
        }
    }
}
