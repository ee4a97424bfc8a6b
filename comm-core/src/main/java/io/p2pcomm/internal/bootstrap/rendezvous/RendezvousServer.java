package io.p2pcomm.internal.bootstrap.rendezvous;

import io.p2pcomm.CommException;
import io.p2pcomm.internal.bootstrap.config.DescriptorLimit;
import io.p2pcomm.internal.bootstrap.config.Endpoint;
import io.p2pcomm.internal.bootstrap.config.JoinSettings;
import io.p2pcomm.internal.bootstrap.config.LocalAddresses;
import io.p2pcomm.internal.bootstrap.config.Ranks;
import io.p2pcomm.internal.bootstrap.mesh.JoinAttempt;
import io.p2pcomm.internal.bootstrap.mesh.Signer;
import io.p2pcomm.internal.transport.tcp.Listener;
import io.p2pcomm.internal.transport.tcp.SocketPoller;
import io.p2pcomm.internal.transport.tcp.Sockets;
import java.io.IOException;
import java.net.BindException;
import java.net.InetAddress;
import java.time.Duration;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.locks.ReentrantLock;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Hosts a {@link RendezvousRegistry} on a daemon thread of its own, for a launcher or for rank 0. Thread-safe. */
public final class RendezvousServer implements AutoCloseable {
    private static final Logger LOG = LoggerFactory.getLogger(RendezvousServer.class);
    private static final long POLL_NANOS = Duration.ofMillis(500).toNanos();

    /** Held by the thread that opens the port, then by the server's own. */
    private final ReentrantLock lock = new ReentrantLock();

    private final SocketPoller network;
    private final int port;
    private final Thread thread;
    private volatile boolean closed;

    /**
     * Starts a rendezvous for a launcher's ranks, which may meet there any number of times. Port 0 means any.
     *
     * @throws CommException if it cannot listen there
     */
    public static RendezvousServer start(String bindHost, int port, int worldSize, String secret) {
        Ranks.checkWorldSize(worldSize);
        DescriptorLimit.require(worldSize, 1);
        Endpoint endpoint = new Endpoint(Endpoint.host(bindHost.strip()), port == 0 ? 0 : Endpoint.port("" + port));
        JoinSettings settings = JoinSettings.fromEnvironment();
        Optional<List<InetAddress>> chosen = LocalAddresses.chosen(settings);
        List<InetAddress> addresses = LocalAddresses.toBeReachedAt(endpoint, true, chosen);
        if (addresses.isEmpty()) {
            throw new CommException(
                    "cannot host the rendezvous at " + endpoint + ": it is not an address of this host");
        }
        try {
            return new RendezvousServer(addresses, List.of(port), worldSize, secret, null, false);
        } catch (BindException e) {
            throw new CommException("cannot host the rendezvous at " + endpoint + ": " + e.getMessage(), e);
        }
    }

    /** Starts the rendezvous of one job for its rank 0, on the first of the ports that is free. */
    static RendezvousServer start(JoinAttempt attempt, List<InetAddress> addresses, List<Integer> ports, String job)
            throws BindException {
        return new RendezvousServer(addresses, ports, attempt.worldSize(), attempt.secret(), job, attempt.portable());
    }

    /** Serves one job, or with none given, any job that has the secret. */
    private RendezvousServer(
            List<InetAddress> addresses,
            List<Integer> ports,
            int worldSize,
            String secret,
            @Nullable String job,
            boolean portable)
            throws BindException {
        lock.lock();
        try {
            network =
                    new SocketPoller(portable, each -> each == Thread.currentThread() && lock.isHeldByCurrentThread());
            Listener listener = listen(network, addresses, ports, worldSize);
            port = listener.port();
            boolean oneHost = addresses.stream().allMatch(InetAddress::isLoopbackAddress);
            RendezvousRegistry registry = new RendezvousRegistry(listener, new Signer(secret), worldSize, job, oneHost);
            thread = Thread.ofPlatform().name("p2pcomm-rendezvous").daemon().unstarted(() -> serve(registry));
        } finally {
            lock.unlock();
        }
        thread.start();
    }

    private static Listener listen(
            SocketPoller network, List<InetAddress> addresses, List<Integer> ports, int worldSize)
            throws BindException {
        try {
            return JoinAttempt.listenOnFirstFree(new Sockets(network), addresses, ports);
        } catch (IOException e) {
            network.close();
            if (e instanceof BindException taken) {
                throw taken;
            }
            throw DescriptorLimit.noSocket(worldSize, e);
        }
    }

    private void serve(RendezvousRegistry registry) {
        lock.lock();
        try (network;
                registry) {
            while (!closed) {
                registry.advance();
                network.poll(POLL_NANOS);
            }
        } catch (CommException e) {
            LOG.error("the rendezvous stopped: {}", e.getMessage());
        } finally {
            lock.unlock();
        }
    }

    public int port() {
        return port;
    }

    /** Frees the port and ends the thread. An interrupt is kept for later. */
    @Override
    public void close() {
        closed = true;
        network.wakeup();
        boolean interrupted = false;
        while (thread.isAlive()) {
            try {
                thread.join();
            } catch (InterruptedException e) {
                interrupted = true;
            }
        }
        if (interrupted) {
            Thread.currentThread().interrupt();
        }
    }
}
