package io.p2pcomm.internal.bootstrap.rendezvous;

import io.p2pcomm.CommException;
import io.p2pcomm.internal.bootstrap.config.Endpoint;
import io.p2pcomm.internal.bootstrap.config.LocalAddresses;
import io.p2pcomm.internal.bootstrap.config.PortRange;
import io.p2pcomm.internal.bootstrap.mesh.JoinAttempt;
import io.p2pcomm.internal.bootstrap.mesh.Signer;
import java.net.BindException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/** Finds the server on a known host: at a given port, or at one of a few ports that the job's name picks. */
final class AddressLocator implements RendezvousLocator {
    /** Below the ports that Linux hands to outgoing connections, and clear of PyTorch's 29400 and 29500. */
    private static final PortRange DERIVED_PORTS = new PortRange(20000, 28999);

    private static final int CANDIDATES = 8;

    private final Endpoint endpoint;
    private final List<Integer> ports;
    private final Location location;
    private @Nullable RendezvousServer server;
    private @Nullable String whyNotHosted;

    /** An endpoint with port 0 has its ports derived. {@code launchersJobName} is what a launcher calls the job, or empty. */
    AddressLocator(JoinAttempt attempt, Endpoint endpoint, String launchersJobName) {
        String job = Signer.digest(List.of(attempt.settings().jobId(), launchersJobName));
        this.endpoint = endpoint;
        this.ports = endpoint.port() != 0
                ? List.of(endpoint.port())
                : attempt.settings().ports().orElse(DERIVED_PORTS).from(job.hashCode(), CANDIDATES);
        List<InetSocketAddress> addresses = new ArrayList<>();
        List<InetAddress> hosts = endpoint.resolve();
        ports.forEach(port -> hosts.forEach(host -> addresses.add(new InetSocketAddress(host, port))));
        if (attempt.rank() == 0) {
            host(attempt, job).ifPresent(own -> {
                addresses.clear();
                addresses.add(own);
            });
        }
        this.location = new Location(job, addresses);
    }

    /** Returns where this rank reaches the server, if it could start one. */
    private Optional<InetSocketAddress> host(JoinAttempt attempt, String job) {
        List<InetAddress> bound =
                LocalAddresses.toBeReachedAt(endpoint, true, LocalAddresses.chosen(attempt.settings()));
        try {
            if (bound.isEmpty()) {
                throw new BindException(
                        "it is not an address of rank 0's host (if it is forwarded there, set P2PCOMM_INTERFACE)");
            }
            server = RendezvousServer.start(attempt, bound, ports, job);
            InetAddress own =
                    bound.getFirst().isAnyLocalAddress() ? InetAddress.getLoopbackAddress() : bound.getFirst();
            return Optional.of(new InetSocketAddress(own, server.port()));
        } catch (BindException e) {
            whyNotHosted = "rank 0 cannot host " + this + ": " + e.getMessage();
            if (endpoint.port() == 0) {
                throw new CommException(whyNotHosted + "; set P2PCOMM_RENDEZVOUS to a free host:port of its host", e);
            }
            // A launcher may be hosting it.
            return Optional.empty();
        }
    }

    @Override
    public Location location() {
        return location;
    }

    @Override
    public void unreachable(String details) {
        if (whyNotHosted != null) {
            throw new CommException(whyNotHosted + ", and no launcher of this job is there (" + details + ")");
        }
    }

    @Override
    public void close() {
        if (server != null) {
            server.close();
        }
    }

    @Override
    public String toString() {
        return "the rendezvous " + endpoint + (endpoint.port() == 0 ? ", on one of the ports " + ports : "");
    }
}
