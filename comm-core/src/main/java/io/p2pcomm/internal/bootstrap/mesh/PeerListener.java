package io.p2pcomm.internal.bootstrap.mesh;

import io.p2pcomm.internal.bootstrap.config.Endpoint;
import io.p2pcomm.internal.bootstrap.config.LocalAddresses;
import io.p2pcomm.internal.transport.tcp.Listener;
import java.net.InetAddress;
import java.util.List;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/** The port on which a rank with no peer list awaits its peers, and the {@link PeerAddress} that it publishes for it. */
public final class PeerListener implements AutoCloseable {
    private record Open(Listener listener, PeerAddress address) {}

    private final JoinAttempt attempt;
    private final Optional<List<InetAddress>> chosen;
    private final Optional<Endpoint> advertised;
    private @Nullable Open open;

    /** Follows the user's choice of interface and of advertised address. */
    public PeerListener(JoinAttempt attempt) {
        this(
                attempt,
                LocalAddresses.chosen(attempt.settings()),
                attempt.settings().advertise());
    }

    public PeerListener(JoinAttempt attempt, Optional<List<InetAddress>> chosen, Optional<Endpoint> advertised) {
        this.attempt = attempt;
        this.chosen = chosen;
        this.advertised = advertised;
    }

    /** Starts to listen, unless it does already: on loopback alone, if that is enough and nothing else was asked for. */
    public PeerAddress open() {
        if (open == null) {
            List<InetAddress> addresses = chosen.orElse(
                    attempt.route().oneHost() && advertised.isEmpty()
                            ? LocalAddresses.loopback()
                            : LocalAddresses.wildcard());
            Listener listener = attempt.listen(addresses);
            open = new Open(listener, PeerAddress.of(attempt, addresses, listener.port(), advertised));
        }
        return open.address;
    }

    /** Connects with all ranks, given every rank's published address as a line of text. The mesh takes over the port. */
    public Mesh connect(List<String> lines) {
        if (open == null) {
            throw new IllegalStateException("rank " + attempt.rank() + " has published no address");
        }
        PeerDirectory directory = PeerAddress.directory(lines, open.address.asRank(attempt.rank()), attempt);
        Listener listener = open.listener;
        open = null;
        return MeshBuilder.connect(attempt, listener, directory);
    }

    @Override
    public void close() {
        if (open != null) {
            open.listener.close();
        }
    }
}
