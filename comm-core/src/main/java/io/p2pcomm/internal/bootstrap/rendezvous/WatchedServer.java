package io.p2pcomm.internal.bootstrap.rendezvous;

import io.p2pcomm.internal.bootstrap.mesh.HandshakeAcceptor;
import io.p2pcomm.internal.bootstrap.mesh.Hello;
import io.p2pcomm.internal.bootstrap.mesh.JoinAttempt;
import io.p2pcomm.internal.bootstrap.mesh.MultiAddressDialer;
import io.p2pcomm.internal.bootstrap.mesh.RendezvousRoute;
import io.p2pcomm.internal.transport.tcp.Connection;
import java.net.ProtocolException;
import java.time.Duration;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** A member's connection to one place where a server may be, which it dials again and again. For the watch's own thread. */
final class WatchedServer implements AutoCloseable {
    private static final long ASK_EVERY_NANOS = Duration.ofSeconds(2).toNanos();

    private final JoinAttempt attempt;
    private final RendezvousLocator.Location location;
    private MultiAddressDialer dialer;
    private @Nullable Connection connection;
    private long askedAtNanos;
    private boolean answered;
    private List<String> waiting = List.of();
    private RendezvousRoute route = RendezvousRoute.UNKNOWN;

    WatchedServer(JoinAttempt attempt, RendezvousLocator.Location location) {
        this.attempt = attempt;
        this.location = location;
        this.dialer = newDialer();
    }

    private MultiAddressDialer newDialer() {
        return new MultiAddressDialer(
                attempt, location.addresses(), new Hello(Hello.MEMBER, Hello.RENDEZVOUS, 1, location.job()));
    }

    /** The addresses of the newcomers there. */
    List<String> waiting() {
        return waiting;
    }

    RendezvousRoute route() {
        return route;
    }

    boolean isUnreachable() {
        return connection == null && dialer.hasFailedEverywhere();
    }

    void advance(long nowNanos) {
        if (connection == null) {
            connection = dialer.advance(nowNanos);
            askedAtNanos = nowNanos;
            answered = true;
        }
        Connection server = connection;
        if (server == null) {
            return;
        }
        // The server's process may be frozen, and would then hold on to its newcomers for good.
        if (!read(server) || (!answered && nowNanos - askedAtNanos > HandshakeAcceptor.PATIENCE.toNanos())) {
            close();
            dialer = newDialer();
        } else if (answered && nowNanos - askedAtNanos > ASK_EVERY_NANOS) {
            server.send(new RendezvousMessage(RendezvousMessage.WAITING, "").encode());
            askedAtNanos = nowNanos;
            answered = false;
        }
    }

    /** Returns whether the connection is still good. */
    private boolean read(Connection server) {
        try {
            for (byte[] bytes; (bytes = server.receive(RendezvousMessage.TABLE_LIMIT_BYTES)) != null; ) {
                RendezvousMessage message = RendezvousMessage.decode(bytes);
                if (message.kind() == RendezvousMessage.WAITING) {
                    waiting = message.text().lines().toList();
                    answered = true;
                } else {
                    route = RendezvousRoute.over(server, message.kind() == RendezvousMessage.ONE_HOST);
                }
            }
            return !server.ended();
        } catch (ProtocolException _) {
            return false;
        }
    }

    void admit(String table) {
        if (connection != null) {
            connection.send(new RendezvousMessage(RendezvousMessage.ADMITTED, table).encode());
        }
    }

    @Override
    public void close() {
        dialer.close();
        if (connection != null) {
            connection.close();
            connection = null;
        }
        waiting = List.of();
    }
}
