package io.p2pcomm.internal.bootstrap.mesh;

import io.p2pcomm.internal.transport.tcp.Connection;
import java.net.InetSocketAddress;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.IntUnaryOperator;

/**
 * Makes the connections that pairs of ranks have beyond their first. Whichever rank dialed the first dials these too,
 * at the same address, so they get through the same firewalls and forwarded ports.
 *
 * <p>Each has a {@link Handshake} of its own. The job that it names also covers the attempt to join and the
 * connection's number, so it cannot pass for a first connection, for another extra one, or for one of another attempt.
 */
final class ExtraConnections implements HandshakeAcceptor.Admission, AutoCloseable {
    private final JoinAttempt attempt;
    private final HandshakeAcceptor acceptor;
    private final String job;
    private final Map<Hello, MultiAddressDialer> dialers = new LinkedHashMap<>();

    /** What the peers that dial will say. */
    private final List<Hello> expected = new ArrayList<>();

    private final Map<Integer, Map<Hello, Connection>> byPeer = new HashMap<>();

    /** Takes over the acceptor. */
    ExtraConnections(JoinAttempt attempt, HandshakeAcceptor acceptor, String job) {
        this.attempt = attempt;
        this.acceptor = acceptor;
        this.job = job;
    }

    /** See {@link Mesh#finish(IntUnaryOperator, long)}. */
    void start(List<JoiningPeer> peers, IntUnaryOperator connectionsTo, long attemptId) {
        for (JoiningPeer peer : peers) {
            Optional<InetSocketAddress> dialed = peer.connection().dialed();
            for (int number = connectionsTo.applyAsInt(peer.rank()) - 1; number > 0; number--) {
                String name = name(job, attemptId, number);
                if (dialed.isPresent()) {
                    Hello hello = new Hello(attempt.rank(), peer.rank(), attempt.worldSize(), name);
                    dialers.put(hello, new MultiAddressDialer(attempt, List.of(dialed.get()), hello));
                } else {
                    expected.add(new Hello(peer.rank(), attempt.rank(), attempt.worldSize(), name));
                }
            }
        }
        acceptor.admitBy(this, expected.size());
    }

    static String name(String job, long attemptId, int number) {
        return Signer.digest(List.of(job, Long.toString(attemptId), Integer.toString(number)));
    }

    /** Handles whatever has arrived since the last call. */
    void advance() {
        long nowNanos = System.nanoTime();
        if (!expected.isEmpty()) {
            acceptor.advance(nowNanos);
        }
        dialers.entrySet().removeIf(dialer -> {
            Connection connection = dialer.getValue().advance(nowNanos);
            if (connection != null) {
                keep(dialer.getKey().to(), dialer.getKey(), connection);
            }
            return connection != null;
        });
    }

    /** Describes a connection that this rank is still dialing, if there is one. */
    Optional<String> unanswered() {
        return dialers.entrySet().stream()
                .findFirst()
                .map(dialer -> "a further connection to rank " + dialer.getKey().to() + " at " + dialer.getValue()
                        + " (if only one gets through, set P2PCOMM_SOCKETS=1)");
    }

    @Override
    public HandshakeResult judge(Hello hello) {
        return expected.contains(hello) ? HandshakeResult.WELCOME : HandshakeResult.RANK_TAKEN;
    }

    @Override
    public void admit(Hello hello, Connection connection) {
        keep(hello.from(), hello, connection);
    }

    /** A peer dials again if a connection broke before the welcome reached it, so the later one counts. */
    private void keep(int peer, Hello hello, Connection connection) {
        Connection earlier = byPeer.computeIfAbsent(peer, _ -> new HashMap<>()).put(hello, connection);
        if (earlier != null) {
            earlier.close();
        }
    }

    List<Connection> with(int peer) {
        return List.copyOf(byPeer.getOrDefault(peer, Map.of()).values());
    }

    /** Stops listening. The connections stay open. */
    @Override
    public void close() {
        acceptor.close();
    }
}
