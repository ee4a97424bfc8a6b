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

/** Hosts a {@link RendezvousRegistry} on a daemon thread of its own, for a launcher or for a rank. Thread-safe. */
public final class RendezvousServer implements AutoCloseable {
    private static final Logger LOG = LoggerFactory.getLogger(RendezvousServer.class);
    private static final long POLL_NANOS = Duration.ofMillis(500).toNanos();

    /** Held by the thread that opens the port, then by the server's own. */
    private final ReentrantLock lock = new ReentrantLock();

    private final SocketPoller network;
    private final int port;
    private final RendezvousRegistry registry;
    private final Thread thread;
    private volatile boolean closed;

    /**
     * Starts a rendezvous for a launcher's ranks, which may meet there any number of times. Port 0 means any.
     *
     * @throws CommException if it cannot listen there
     */
    public static RendezvousServer start(String bindHost, int port, int worldSize, String secret) {
        Ranks.checkWorldSize(worldSize);
        DescriptorLimit.require(worldSize);
        Endpoint endpoint = new Endpoint(Endpoint.host(bindHost.strip()), port == 0 ? 0 : Endpoint.port("" + port));
        JoinSettings settings = JoinSettings.fromEnvironment();
        Optional<List<InetAddress>> chosen = LocalAddresses.chosen(settings);
        List<InetAddress> addresses = LocalAddresses.toHostAt(endpoint, chosen);
        try {
            return new RendezvousServer(
                    addresses,
                    List.of(port),
                    new Signer(secret, settings.encrypts()),
                    purpose(addresses, worldSize, null, false),
                    false);
        } catch (BindException e) {
            throw new CommException("cannot host the rendezvous at " + endpoint + ": " + e.getMessage(), e);
        }
    }

    /** Starts the rendezvous of one job for one of its ranks, on the first of the ports that is free. */
    static RendezvousServer start(
            JoinAttempt attempt, List<InetAddress> addresses, List<Integer> ports, String job, boolean ofMember)
            throws BindException {
        Signer signer = new Signer(attempt.secret(), attempt.settings().encrypts());
        return new RendezvousServer(
                addresses, ports, signer, purpose(addresses, attempt.worldSize(), job, ofMember), attempt.portable());
    }

    private static RendezvousRegistry.Purpose purpose(
            List<InetAddress> addresses, int worldSize, @Nullable String job, boolean ofMember) {
        return new RendezvousRegistry.Purpose(
                worldSize, job, addresses.stream().allMatch(InetAddress::isLoopbackAddress), ofMember);
    }

    private RendezvousServer(
            List<InetAddress> addresses,
            List<Integer> ports,
            Signer signer,
            RendezvousRegistry.Purpose purpose,
            boolean portable)
            throws BindException {
        lock.lock();
        try {
            network =
                    new SocketPoller(portable, each -> each == Thread.currentThread() && lock.isHeldByCurrentThread());
            Listener listener = listen(network, addresses, ports, purpose.worldSize());
            port = listener.port();
            registry = new RendezvousRegistry(listener, signer, purpose);
            thread = Thread.ofPlatform().name("p2pcomm-rendezvous").daemon().unstarted(this::serve);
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

    private void serve() {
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

    /** Has all who come after the first job wait as its newcomers, so that replacements never begin a job of their own. */
    public void serveOnce() {
        registry.serveOnce();
    }

    public int port() {
        return port;
    }

    /** Frees the port and ends the thread. An interrupt is kept for later. */
    @Override
    public void close() {
        closed = true;
        network.wakeup();
        Threads.joinUninterruptibly(thread);
    }
}
