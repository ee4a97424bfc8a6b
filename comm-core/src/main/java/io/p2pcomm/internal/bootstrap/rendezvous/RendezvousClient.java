package io.p2pcomm.internal.bootstrap.rendezvous;

import io.p2pcomm.CommException;
import io.p2pcomm.internal.bootstrap.mesh.Hello;
import io.p2pcomm.internal.bootstrap.mesh.JoinAttempt;
import io.p2pcomm.internal.bootstrap.mesh.MultiAddressDialer;
import io.p2pcomm.internal.bootstrap.mesh.PeerAddress;
import io.p2pcomm.internal.bootstrap.mesh.PeerListener;
import io.p2pcomm.internal.bootstrap.mesh.RendezvousRoute;
import io.p2pcomm.internal.transport.tcp.Connection;
import java.net.ProtocolException;
import java.time.Duration;
import java.util.List;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/**
 * A rank's side of the rendezvous: it sends the rank's address and waits for everybody's. If the server goes away it
 * dials again, since the server's process may be restarting. Runs on the joining thread.
 */
final class RendezvousClient implements AutoCloseable {
    private static final Duration TIME_TO_ASK = Duration.ofMillis(500);

    private final JoinAttempt attempt;
    private final RendezvousLocator locator;
    private final PeerListener listener;
    private RendezvousLocator.@Nullable Location location;
    private @Nullable MultiAddressDialer dialer;
    private @Nullable Connection connection;
    private @Nullable List<String> table;
    private String missing = "";
    private boolean answered;

    RendezvousClient(JoinAttempt attempt, RendezvousLocator locator, PeerListener listener) {
        this.attempt = attempt;
        this.locator = locator;
        this.listener = listener;
    }

    /** Publishes this rank's address, and returns everybody's. */
    List<String> awaitTable() {
        while (true) {
            dial();
            receive();
            if (table == null && attempt.isOverdue()) {
                askWhoIsMissing();
                if (table == null) {
                    throw attempt.timeout(describeMissing());
                }
            }
            if (table != null) {
                return table;
            }
            attempt.await();
        }
    }

    private void dial() {
        RendezvousLocator.Location current = locator.location();
        if (connection != null) {
            if (location == null || current.job().equals(location.job())) {
                return;
            }
            // Another server has taken over the folder.
            connection.close();
        }
        if (dialer == null || !current.equals(location)) {
            if (dialer != null) {
                dialer.close();
            }
            location = current;
            Hello hello = new Hello(attempt.rank(), Hello.RENDEZVOUS, attempt.worldSize(), current.job());
            dialer = new MultiAddressDialer(attempt, current.addresses(), hello);
        }
        connection = dialer.advance(System.nanoTime());
        if (connection != null) {
            dialer = null;
        } else if (dialer.hasFailedEverywhere()) {
            locator.unreachable(dialer.wasTurnedAway() ? Optional.of(dialer.toString()) : Optional.empty());
        }
    }

    private void receive() {
        Connection server = connection;
        if (server == null) {
            return;
        }
        try {
            for (byte[] bytes; (bytes = server.receive(RendezvousMessage.TABLE_LIMIT_BYTES)) != null; ) {
                handle(server, RendezvousMessage.decode(bytes));
            }
        } catch (ProtocolException e) {
            throw new CommException(locator + " sent " + e.getMessage(), e);
        }
        if (server.ended()) {
            server.close();
            connection = null;
        }
    }

    private void handle(Connection server, RendezvousMessage message) throws ProtocolException {
        switch (message.kind()) {
            case RendezvousMessage.ONE_HOST, RendezvousMessage.ANY_HOST -> {
                attempt.follow(RendezvousRoute.over(server, message.kind() == RendezvousMessage.ONE_HOST));
                PeerAddress address = listener.open();
                server.send(new RendezvousMessage(RendezvousMessage.ADDRESS, address.toString()).encode());
            }
            case RendezvousMessage.TABLE -> table = message.text().lines().toList();
            case RendezvousMessage.ADMITTED ->
                takePlaceIn(message.text().lines().toList());
            case RendezvousMessage.MISSING -> {
                missing = message.text();
                answered = true;
            }
            default -> throw new ProtocolException("a message of no known kind");
        }
    }

    private void takePlaceIn(List<String> grown) throws ProtocolException {
        String nonce = PeerAddress.nonceIn(listener.open().toString());
        int rank = grown.stream().map(PeerAddress::nonceIn).toList().indexOf(nonce);
        if (rank < 0) {
            throw new ProtocolException("a table that lacks this rank");
        }
        attempt.admitAs(rank, grown.size());
        table = grown;
    }

    private void askWhoIsMissing() {
        if (connection != null) {
            answered = false;
            connection.send(new RendezvousMessage(RendezvousMessage.MISSING, "").encode());
        }
        while (connection != null && table == null && !answered && -attempt.nanosLeft() < TIME_TO_ASK.toNanos()) {
            attempt.poll();
            receive();
        }
    }

    private String describeMissing() {
        if (!missing.isEmpty()) {
            return missing + "; the job meets at " + locator;
        }
        if (connection != null) {
            return "an answer from " + locator;
        }
        String details = dialer == null ? "" : dialer.toString();
        return "rank 0 or the launcher to let it into " + locator + (details.isEmpty() ? "" : "; " + details);
    }

    @Override
    public void close() {
        if (dialer != null) {
            dialer.close();
        }
        if (connection != null) {
            connection.close();
        }
    }
}
