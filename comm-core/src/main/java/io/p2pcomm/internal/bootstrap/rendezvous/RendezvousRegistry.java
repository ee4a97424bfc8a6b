package io.p2pcomm.internal.bootstrap.rendezvous;

import io.p2pcomm.internal.bootstrap.config.Ranks;
import io.p2pcomm.internal.bootstrap.mesh.HandshakeAcceptor;
import io.p2pcomm.internal.bootstrap.mesh.HandshakeResult;
import io.p2pcomm.internal.bootstrap.mesh.Hello;
import io.p2pcomm.internal.bootstrap.mesh.PeerAddress;
import io.p2pcomm.internal.bootstrap.mesh.Signer;
import io.p2pcomm.internal.transport.tcp.Connection;
import io.p2pcomm.internal.transport.tcp.Listener;
import java.net.ProtocolException;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * The server's side of the rendezvous: it collects an address from every rank of a job, and then sends each rank the
 * table of them all. An address is kept only as long as its rank's connection, and a job is forgotten once it has its
 * table, so nothing from one attempt can reach the next. Runs on the {@link RendezvousServer}'s thread.
 */
final class RendezvousRegistry implements HandshakeAcceptor.Admission, AutoCloseable {
    private final HandshakeAcceptor acceptor;
    private final int worldSize;
    private final @Nullable String onlyJob;
    private final boolean oneHost;
    private final Map<String, Map<Integer, WaitingRank>> waiting = new HashMap<>();
    /** Ranks that have been sent the table. They hang up first, so that it is sure to have arrived. */
    private final List<Connection> served = new ArrayList<>();

    /** The ranks that have connected since the last table, for saying who is missing. */
    private final BitSet seen = new BitSet();

    private static final class WaitingRank {
        final Connection connection;
        String address = "";

        WaitingRank(Connection connection) {
            this.connection = connection;
        }
    }

    RendezvousRegistry(Listener listener, Signer signer, int worldSize, @Nullable String onlyJob, boolean oneHost) {
        this.worldSize = worldSize;
        this.onlyJob = onlyJob;
        this.oneHost = oneHost;
        this.acceptor = new HandshakeAcceptor(listener, signer, worldSize, this);
    }

    /** Handles whatever has arrived since the last call. */
    void advance() {
        served.stream().filter(Connection::ended).forEach(Connection::close);
        served.removeIf(Connection::ended);
        waiting.values().removeIf(this::serve);
        acceptor.advance(System.nanoTime());
    }

    /** Reads from one job's ranks, and sends the table if it is complete. Returns whether the job can be forgotten. */
    private boolean serve(Map<Integer, WaitingRank> waiters) {
        waiters.values().removeIf(waiter -> !readFrom(waiter, waiters));
        List<String> addresses =
                waiters.values().stream().map(waiter -> waiter.address).toList();
        if (addresses.size() < worldSize || addresses.contains("")) {
            return waiters.isEmpty();
        }
        List<Connection> connections = connectionsOf(waiters);
        Connection.sendToAll(
                connections, new RendezvousMessage(RendezvousMessage.TABLE, String.join("\n", addresses)).encode());
        served.addAll(connections);
        seen.clear();
        return true;
    }

    /** Returns whether the waiter is still there. */
    private boolean readFrom(WaitingRank waiter, Map<Integer, WaitingRank> waiters) {
        try {
            for (byte[] bytes; (bytes = waiter.connection.receive(1 + PeerAddress.LIMIT_BYTES)) != null; ) {
                RendezvousMessage message = RendezvousMessage.decode(bytes);
                switch (message.kind()) {
                    case RendezvousMessage.ADDRESS -> waiter.address = message.text();
                    case RendezvousMessage.MISSING -> waiter.connection.send(missingFrom(waiters));
                    default -> throw new ProtocolException("a message of no known kind");
                }
            }
            if (!waiter.connection.ended()) {
                return true;
            }
        } catch (ProtocolException e) {
            acceptor.refusals()
                    .addStranger("a connection from " + waiter.connection.remoteHost(), "it sent " + e.getMessage());
        }
        waiter.connection.close();
        return false;
    }

    private byte[] missingFrom(Map<Integer, WaitingRank> waiters) {
        List<Integer> missing = IntStream.range(0, worldSize)
                .filter(rank ->
                        !waiters.containsKey(rank) || waiters.get(rank).address.isEmpty())
                .boxed()
                .toList();
        // Ranks that came and left were probably waiting for those that never came.
        List<Integer> absent = missing.stream().filter(rank -> !seen.get(rank)).toList();
        String who = absent.isEmpty() ? Ranks.list(missing) + ", which came and left" : Ranks.list(absent);
        return new RendezvousMessage(
                        RendezvousMessage.MISSING, who + acceptor.refusals().clauses())
                .encode();
    }

    private static List<Connection> connectionsOf(Map<Integer, WaitingRank> waiters) {
        return waiters.values().stream().map(waiter -> waiter.connection).toList();
    }

    @Override
    public HandshakeResult judge(Hello hello) {
        HandshakeResult result = hello.judgedBy(Hello.RENDEZVOUS, worldSize, onlyJob == null ? hello.job() : onlyJob);
        boolean taken = waiting.getOrDefault(hello.job(), Map.of()).containsKey(hello.from());
        return result == HandshakeResult.WELCOME && taken ? HandshakeResult.RANK_TAKEN : result;
    }

    @Override
    public void admit(Hello hello, Connection connection) {
        seen.set(hello.from());
        waiting.computeIfAbsent(hello.job(), _ -> new HashMap<>()).put(hello.from(), new WaitingRank(connection));
        connection.send(
                new RendezvousMessage(oneHost ? RendezvousMessage.ONE_HOST : RendezvousMessage.ANY_HOST, "").encode());
    }

    @Override
    public void close() {
        acceptor.close();
        waiting.values().forEach(waiters -> Connection.sendToAll(connectionsOf(waiters), missingFrom(waiters)));
    }
}
