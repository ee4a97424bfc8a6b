package io.p2pcomm.internal.bootstrap.mesh;

import io.p2pcomm.CommAbortedException;
import io.p2pcomm.CommException;
import io.p2pcomm.CommTimeoutException;
import io.p2pcomm.internal.bootstrap.config.DescriptorLimit;
import io.p2pcomm.internal.bootstrap.config.Durations;
import io.p2pcomm.internal.bootstrap.config.Endpoint;
import io.p2pcomm.internal.bootstrap.config.JoinSettings;
import io.p2pcomm.internal.bootstrap.config.Settings;
import io.p2pcomm.internal.text.Text;
import io.p2pcomm.internal.transport.tcp.Connection;
import io.p2pcomm.internal.transport.tcp.Listener;
import io.p2pcomm.internal.transport.tcp.SocketPoller;
import io.p2pcomm.internal.transport.tcp.Sockets;
import java.io.IOException;
import java.net.BindException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.time.Duration;
import java.util.Collections;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * One rank's attempt to join: its sockets, its secret and its deadline, which every stage of joining shares. It is used
 * by the joining thread alone, which holds the rank's lock.
 */
public final class JoinAttempt {
    private static final Logger LOG = LoggerFactory.getLogger(JoinAttempt.class);
    /** Polls are short, because neither an interrupt nor a retry that falls due wakes one. */
    private static final long POLL_NANOS = Duration.ofMillis(20).toNanos();

    /** How often a name is looked up, or a port tried, that may be only late. */
    public static final long LOOK_UP_NANOS = Duration.ofMillis(500).toNanos();

    private static final int MOST_IDLE_SECONDS = 15;
    private static final int WARNINGS = 8;
    private static final int TRIES_FOR_ANY_PORT = 8;

    private final SocketPoller network;
    private final Sockets sockets;
    private final Settings settings;
    private final String secret;
    private final Signer signer;
    private final Set<String> warned = new HashSet<>();
    private int rank;
    private int worldSize;
    private boolean admitted;
    private RendezvousRoute route = RendezvousRoute.UNKNOWN;
    private Duration timeout;
    private long deadlineNanos;

    public JoinAttempt(int rank, int worldSize, SocketPoller network, Settings settings, String secret) {
        this.rank = rank;
        this.worldSize = worldSize;
        this.network = network;
        this.sockets = new Sockets(network);
        this.settings = settings;
        this.secret = secret;
        this.signer = new Signer(secret, settings.join().encrypts());
        this.timeout = settings.initTimeout();
        restartClock();
    }

    public int rank() {
        return rank;
    }

    public int worldSize() {
        return worldSize;
    }

    /** Makes this a newcomer to a running job, with the place that it has been given and little time to take it. */
    public void admitAs(int newRank, int newWorldSize) {
        rank = newRank;
        worldSize = newWorldSize;
        admitted = true;
        timeout = settings.admissionTimeout();
        restartClock();
    }

    public boolean wasAdmitted() {
        return admitted;
    }

    public RendezvousRoute route() {
        return route;
    }

    public void follow(RendezvousRoute found) {
        route = found;
    }

    /** Looks a name up until it resolves, as that of a host which is still starting will. */
    public List<InetSocketAddress> awaitAddresses(Endpoint endpoint) {
        for (long lookUpAt = System.nanoTime(); ; await()) {
            if (System.nanoTime() - lookUpAt >= 0) {
                try {
                    return endpoint.sockets();
                } catch (IllegalArgumentException unknown) {
                    if (isOverdue()) {
                        throw timeout("a name to resolve: " + unknown.getMessage());
                    }
                    warn("waiting for a name to resolve: " + unknown.getMessage());
                    lookUpAt = System.nanoTime() + Math.min(LOOK_UP_NANOS, nanosLeft());
                }
            }
        }
    }

    public JoinSettings settings() {
        return settings.join();
    }

    public String secret() {
        return secret;
    }

    public boolean portable() {
        return settings.portable();
    }

    public Signer signer() {
        return signer;
    }

    public void restartClock() {
        deadlineNanos = System.nanoTime() + timeout.toNanos();
    }

    public long nanosLeft() {
        return deadlineNanos - System.nanoTime();
    }

    public boolean isOverdue() {
        return nanosLeft() <= 0;
    }

    public CommTimeoutException timeout(String awaited) {
        return new CommTimeoutException("rank " + rank + " timed out after " + Durations.format(timeout)
                + " of joining, waiting for " + awaited);
    }

    public CommAbortedException interrupted() {
        return new CommAbortedException("rank " + rank + " was interrupted while joining");
    }

    /** Waits a moment for the sockets, unless the thread has been interrupted. */
    public void await() {
        if (Thread.currentThread().isInterrupted()) {
            throw interrupted();
        }
        poll();
    }

    public void poll() {
        network.poll(POLL_NANOS);
    }

    /** Logs the first few distinct messages, so that a rank that retries for minutes does not flood the log. */
    public void warn(String message) {
        if (warned.size() < WARNINGS && warned.add(message)) {
            LOG.warn("rank {}: {}", rank, Text.printable(message));
        }
    }

    public Connection dial(InetSocketAddress address) {
        try {
            return sockets.dial(address, Math.clamp(settings.peerTimeout().toSeconds() / 4, 1, MOST_IDLE_SECONDS));
        } catch (IOException e) {
            throw DescriptorLimit.noSocket(worldSize, e);
        }
    }

    /** Listens on any port that the settings allow. */
    public Listener listen(List<InetAddress> addresses) {
        List<Integer> ports = settings()
                .ports()
                .map(range -> range.from(rank, Integer.MAX_VALUE))
                .orElse(Collections.nCopies(TRIES_FOR_ANY_PORT, 0));
        String range = settings()
                .ports()
                .map(allowed -> " in P2PCOMM_PORTS=" + allowed)
                .orElse("");
        return listen(addresses, ports, "any port" + range + " at " + Endpoint.of(addresses.getFirst(), 0));
    }

    /** Listens on the first of the ports that is free; {@code where} is for the error if none is. */
    public Listener listen(List<InetAddress> addresses, List<Integer> ports, String where) {
        try {
            return listenOnFirstFree(sockets, addresses, ports);
        } catch (BindException e) {
            throw new CommException("rank " + rank + " cannot listen on " + where + ": " + e.getMessage(), e);
        } catch (IOException e) {
            throw DescriptorLimit.noSocket(worldSize, e);
        }
    }

    public static Listener listenOnFirstFree(Sockets sockets, List<InetAddress> addresses, List<Integer> ports)
            throws IOException {
        for (int i = 0; ; i++) {
            try {
                return sockets.listen(addresses, ports.get(i));
            } catch (BindException e) {
                if (i == ports.size() - 1) {
                    throw e;
                }
            }
        }
    }
}
