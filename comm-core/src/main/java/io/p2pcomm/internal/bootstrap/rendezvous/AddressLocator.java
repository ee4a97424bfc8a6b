package io.p2pcomm.internal.bootstrap.rendezvous;

import io.p2pcomm.CommException;
import io.p2pcomm.internal.bootstrap.config.Endpoint;
import io.p2pcomm.internal.bootstrap.config.LocalAddresses;
import io.p2pcomm.internal.bootstrap.config.MeetingPlace;
import io.p2pcomm.internal.bootstrap.config.PortRange;
import io.p2pcomm.internal.bootstrap.mesh.JoinAttempt;
import io.p2pcomm.internal.bootstrap.mesh.Signer;
import io.p2pcomm.internal.bootstrap.rendezvous.RendezvousLocator.Seeker;
import java.net.BindException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Finds the server on a known host: at a given port, or at one of a few ports that the job's name picks. The host's name may
 * come to resolve, or to resolve differently, and a port may come free, so it looks again whenever dialing has failed.
 */
final class AddressLocator implements RendezvousLocator {
    /** Below the ports that Linux hands to outgoing connections, and clear of PyTorch's 29400 and 29500. */
    private static final PortRange DERIVED_PORTS = new PortRange(20000, 28999);

    private static final int CANDIDATES = 8;

    private final JoinAttempt attempt;
    private final Seeker seeker;
    private final Endpoint endpoint;
    private final boolean loopbackIsOpen;
    private final List<Integer> ports;
    private final String job;
    private Location location;
    private long lookedAtNanos;
    private @Nullable RendezvousServer server;

    /** Where this rank reaches its own server. */
    private @Nullable InetSocketAddress own;

    private boolean forwarded;
    private String whyUnresolved = "";
    private String whyNotHosted = "";

    AddressLocator(JoinAttempt attempt, Seeker seeker, MeetingPlace place) {
        this.attempt = attempt;
        this.seeker = seeker;
        this.endpoint = place.endpoint();
        this.loopbackIsOpen = place.loopbackIsOpen();
        // A port and an id of the user's name the job in full, and its newcomers may come from another srun or mpirun.
        String jobId = attempt.settings().jobId();
        boolean namedInFull = !jobId.isEmpty() && endpoint.port() != 0;
        this.job = Signer.digest(
                List.of(jobId, namedInFull ? "" : place.launchersJobName().text()));
        Stream<Integer> derived =
                attempt.settings().ports().orElse(DERIVED_PORTS).from(job.hashCode(), CANDIDATES).stream();
        this.ports = endpoint.port() != 0
                ? List.of(endpoint.port())
                : Stream.concat(place.firstChoice().stream(), derived)
                        .distinct()
                        .toList();
        this.location = look(seeker.startedAsHost() && !seeker.member());
    }

    private Location look(boolean hosts) {
        lookedAtNanos = System.nanoTime();
        List<InetAddress> resolved;
        try {
            resolved = endpoint.resolve();
            whyUnresolved = "";
        } catch (IllegalArgumentException unknown) {
            whyUnresolved = "its name does not resolve: " + unknown.getMessage();
            attempt.warn("waiting for " + this);
            return new Location(job, List.of());
        }
        if (hosts && server == null) {
            host();
        }
        List<InetSocketAddress> addresses = new ArrayList<>();
        if (own == null || seeker.member()) {
            ports.forEach(port -> resolved.forEach(host -> addresses.add(new InetSocketAddress(host, port))));
        } else if (forwarded) {
            // It may lead to a running job's server, on another host.
            addresses.add(new InetSocketAddress(resolved.getFirst(), own.getPort()));
        }
        if (own != null && !addresses.contains(own)) {
            addresses.add(own);
        }
        return new Location(job, addresses);
    }

    private void host() {
        Optional<List<InetAddress>> chosen = LocalAddresses.chosen(attempt.settings());
        forwarded = endpoint.resolve().stream().noneMatch(LocalAddresses::isLocal);
        if (forwarded && !seeker.startedAsHost()) {
            return;
        }
        List<InetAddress> bound = LocalAddresses.toHostAt(endpoint, chosen);
        if (loopbackIsOpen && bound.stream().allMatch(InetAddress::isLoopbackAddress)) {
            bound = LocalAddresses.widen(bound, chosen);
        }
        try {
            server = RendezvousServer.start(attempt, bound, ports, job, seeker.member());
            own = new InetSocketAddress(
                    bound.getFirst().isAnyLocalAddress() ? InetAddress.getLoopbackAddress() : bound.getFirst(),
                    server.port());
            whyNotHosted = "";
        } catch (BindException e) {
            // A launcher, or a member of a running job, may be hosting it.
            whyNotHosted = String.valueOf(e.getMessage());
        }
    }

    @Override
    public Location location() {
        return location;
    }

    @Override
    public List<Location> separateLocations() {
        return location.addresses().stream()
                .map(address -> new Location(job, List.of(address)))
                .toList();
    }

    @Override
    public void unreachable(Optional<String> refusal) {
        if (!seeker.member() && !whyNotHosted.isEmpty() && refusal.isPresent()) {
            throw new CommException(
                    "rank " + attempt.rank() + " cannot host the rendezvous " + endpoint + ": " + whyNotHosted
                            + ", and no launcher of this job is there (" + refusal.get() + ")"
                            + (endpoint.port() == 0 ? "; set P2PCOMM_RENDEZVOUS to a free host:port of its host" : ""));
        }
        if (System.nanoTime() - lookedAtNanos > JoinAttempt.LOOK_UP_NANOS) {
            location = look(seeker.startedAsHost() || seeker.member());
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
        String remark = !whyUnresolved.isEmpty()
                ? whyUnresolved
                : !whyNotHosted.isEmpty()
                        ? "rank " + attempt.rank() + " cannot host it: " + whyNotHosted
                        : forwarded
                                ? "not an address of rank " + attempt.rank()
                                        + "'s host, and so taken to be forwarded there"
                                : "";
        return "the rendezvous " + endpoint + (endpoint.port() == 0 ? ", on one of the ports " + ports : "")
                + (remark.isEmpty() ? "" : " (" + remark + ")");
    }
}
