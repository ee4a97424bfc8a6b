package io.p2pcomm.internal.bootstrap;

import io.p2pcomm.internal.transport.tcp.Listener;
import java.net.InetAddress;
import java.util.List;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/** The port on which a rank with no peer list awaits its peers, and the card that publishes it. */
final class Post implements AutoCloseable {
    private record Open(Listener listener, Card card) {}

    private final Attempt attempt;
    private final Optional<List<InetAddress>> chosen;
    private final Optional<Endpoint> advertised;
    private @Nullable Open open;

    /** Follows the user's choice of interface and of advertised address. */
    Post(Attempt attempt) {
        this(
                attempt,
                LocalAddresses.chosen(attempt.settings()),
                attempt.settings().advertise());
    }

    Post(Attempt attempt, Optional<List<InetAddress>> chosen, Optional<Endpoint> advertised) {
        this.attempt = attempt;
        this.chosen = chosen;
        this.advertised = advertised;
    }

    /** Starts to listen, unless it does already: on loopback alone, if that is enough and nothing else was asked for. */
    Card open(boolean oneHost) {
        if (open == null) {
            List<InetAddress> addresses = chosen.orElse(
                    oneHost && advertised.isEmpty() ? LocalAddresses.loopback() : LocalAddresses.wildcard());
            Listener listener = attempt.listen(addresses);
            open = new Open(listener, Card.of(attempt, addresses, listener.port(), advertised));
        }
        return open.card;
    }

    /** Connects with the ranks whose cards these are. */
    Mesh connect(List<String> cards) {
        if (open == null) {
            throw new IllegalStateException("rank " + attempt.rank() + " has published no address");
        }
        return MeshBuilder.connect(attempt, open.listener, Card.directory(cards, open.card, attempt.worldSize()));
    }

    @Override
    public void close() {
        if (open != null) {
            open.listener.close();
        }
    }
}
