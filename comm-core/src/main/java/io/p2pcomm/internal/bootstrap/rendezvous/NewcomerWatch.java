package io.p2pcomm.internal.bootstrap.rendezvous;

import io.p2pcomm.CommException;
import io.p2pcomm.internal.bootstrap.config.Settings;
import io.p2pcomm.internal.bootstrap.mesh.JoinAttempt;
import io.p2pcomm.internal.bootstrap.mesh.PeerAddress;
import io.p2pcomm.internal.bootstrap.mesh.RendezvousRoute;
import io.p2pcomm.internal.transport.tcp.SocketPoller;
import java.time.Duration;
import java.util.Collection;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Queue;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.locks.LockSupport;
import java.util.function.Function;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Watches a running job's rendezvous from a daemon thread of its own. It dials whatever server is there, a launcher's or a
 * restarted rank 0's, and hosts one if there is none and it can. Thread-safe.
 */
public final class NewcomerWatch implements AutoCloseable {
    private static final Logger LOG = LoggerFactory.getLogger(NewcomerWatch.class);
    private static final long POLL_NANOS = Duration.ofMillis(100).toNanos();
    private static final long RETRY_NANOS = Duration.ofSeconds(1).toNanos();

    private final Settings settings;
    private final Function<SocketPoller, JoinAttempt> attempts;
    private final Function<JoinAttempt, RendezvousLocator> opener;
    private final Queue<String> tables = new ConcurrentLinkedQueue<>();

    /** The newcomers that have been called in, until the servers list them no more. One that has stalled is called once. */
    private final Set<String> called = ConcurrentHashMap.newKeySet();

    private final Thread thread;
    private volatile @Nullable SocketPoller network;
    private volatile List<String> listed = List.of();
    private volatile RendezvousRoute route = RendezvousRoute.UNKNOWN;
    private volatile boolean closed;

    NewcomerWatch(
            Settings settings,
            Function<SocketPoller, JoinAttempt> attempts,
            Function<JoinAttempt, RendezvousLocator> opener) {
        this.settings = settings;
        this.attempts = attempts;
        this.opener = opener;
        this.thread = Thread.ofPlatform().name("p2pcomm-newcomers").daemon().unstarted(this::run);
        thread.start();
    }

    /** The addresses of the processes that are waiting, as far as is known. It does not block. */
    public List<String> waiting() {
        List<String> all = listed;
        return all.isEmpty()
                ? all
                : all.stream()
                        .filter(line -> !called.contains(PeerAddress.nonceIn(line)))
                        .toList();
    }

    /** How this member has reached a server. */
    public RendezvousRoute route() {
        return route;
    }

    /** Sends the newcomers in the table of the grown job to their places. */
    public void admit(List<String> table) {
        table.forEach(line -> called.add(PeerAddress.nonceIn(line)));
        tables.add(String.join("\n", table));
        wakeUp();
    }

    private void run() {
        String lastProblem = "";
        while (!closed) {
            try (SocketPoller sockets =
                    new SocketPoller(settings.portable(), each -> each == Thread.currentThread() && each == thread)) {
                network = sockets;
                watch(sockets, attempts.apply(sockets));
            } catch (CommException | IllegalArgumentException e) {
                listed = List.of();
                if (!lastProblem.equals(e.getMessage())) {
                    lastProblem = String.valueOf(e.getMessage());
                    LOG.warn("cannot look for newcomers, and will keep trying: {}", lastProblem);
                }
                LockSupport.parkNanos(RETRY_NANOS);
            }
        }
    }

    private void watch(SocketPoller sockets, JoinAttempt attempt) {
        Map<RendezvousLocator.Location, WatchedServer> servers = new LinkedHashMap<>();
        try (RendezvousLocator locator = opener.apply(attempt)) {
            for (; !closed; sockets.poll(POLL_NANOS)) {
                List<RendezvousLocator.Location> locations = locator.separateLocations();
                servers.keySet().stream()
                        .filter(known -> !locations.contains(known))
                        .toList()
                        .forEach(gone ->
                                Objects.requireNonNull(servers.remove(gone)).close());
                locations.forEach(
                        location -> servers.computeIfAbsent(location, _ -> new WatchedServer(attempt, location)));
                advance(servers.values());
                if (servers.values().stream().allMatch(WatchedServer::isUnreachable)) {
                    locator.unreachable(Optional.empty());
                }
            }
        }
    }

    private void advance(Collection<WatchedServer> servers) {
        servers.forEach(server -> server.advance(System.nanoTime()));
        for (String table; (table = tables.poll()) != null; ) {
            for (WatchedServer server : servers) {
                server.admit(table);
            }
        }
        servers.stream()
                .filter(server -> !server.waiting().isEmpty())
                .findFirst()
                .ifPresent(server -> route = server.route());
        List<String> all = servers.stream()
                .flatMap(server -> server.waiting().stream())
                .distinct()
                .toList();
        listed = all;
        called.retainAll(all.stream().map(PeerAddress::nonceIn).collect(Collectors.toSet()));
    }

    private void wakeUp() {
        SocketPoller sockets = network;
        if (sockets != null) {
            sockets.wakeup();
        }
    }

    /** Frees the rendezvous, if this member hosts it, and ends the thread. */
    @Override
    public void close() {
        closed = true;
        wakeUp();
        LockSupport.unpark(thread);
        Threads.joinUninterruptibly(thread);
    }
}
