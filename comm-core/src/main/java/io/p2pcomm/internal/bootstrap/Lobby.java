package io.p2pcomm.internal.bootstrap;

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
 * Collects a card from every rank of a job, then gives them all to each. A card lasts only as long as its rank's
 * connection, and a job is forgotten once it has met, so nothing from one attempt can reach the next.
 */
final class Lobby implements Acceptor.Host, AutoCloseable {
    private final Acceptor acceptor;
    private final int worldSize;
    private final @Nullable String onlyJob;
    private final boolean oneHost;
    private final Map<String, Map<Integer, Guest>> waiting = new HashMap<>();
    /** Ranks that have been sent the table. They hang up first, so that it is sure to have arrived. */
    private final List<Connection> served = new ArrayList<>();

    private final BitSet seen = new BitSet();

    private static final class Guest {
        final Connection connection;
        String card = "";

        Guest(Connection connection) {
            this.connection = connection;
        }
    }

    Lobby(Listener listener, Signer signer, int worldSize, @Nullable String onlyJob, boolean oneHost) {
        this.worldSize = worldSize;
        this.onlyJob = onlyJob;
        this.oneHost = oneHost;
        this.acceptor = new Acceptor(listener, signer, worldSize, this);
    }

    /** Deals with what the last poll brought. */
    void advance() {
        served.stream().filter(Connection::ended).forEach(Connection::close);
        served.removeIf(Connection::ended);
        waiting.values().removeIf(this::hasDispersed);
        acceptor.advance(System.nanoTime());
    }

    private boolean hasDispersed(Map<Integer, Guest> guests) {
        guests.values().removeIf(guest -> !listenTo(guest, guests));
        List<String> cards = guests.values().stream().map(guest -> guest.card).toList();
        if (cards.size() < worldSize || cards.contains("")) {
            return guests.isEmpty();
        }
        List<Connection> connections = connectionsOf(guests);
        Connection.sendToAll(connections, new LobbyMessage(LobbyMessage.TABLE, String.join("\n", cards)).encode());
        served.addAll(connections);
        seen.clear();
        return true;
    }

    /** Returns whether the guest is still there. */
    private boolean listenTo(Guest guest, Map<Integer, Guest> guests) {
        try {
            for (byte[] bytes; (bytes = guest.connection.receive(1 + Card.LIMIT_BYTES)) != null; ) {
                LobbyMessage message = LobbyMessage.decode(bytes);
                switch (message.kind()) {
                    case LobbyMessage.CARD -> guest.card = message.text();
                    case LobbyMessage.MISSING -> guest.connection.send(missingFrom(guests));
                    default -> throw new ProtocolException("a message of no known kind");
                }
            }
            if (!guest.connection.ended()) {
                return true;
            }
        } catch (ProtocolException e) {
            acceptor.refusals()
                    .addStranger("a connection from " + guest.connection.remoteHost(), "it sent " + e.getMessage());
        }
        guest.connection.close();
        return false;
    }

    private byte[] missingFrom(Map<Integer, Guest> guests) {
        List<Integer> missing = IntStream.range(0, worldSize)
                .filter(rank ->
                        !guests.containsKey(rank) || guests.get(rank).card.isEmpty())
                .boxed()
                .toList();
        // Ranks that came and left were probably waiting for those that never came.
        List<Integer> absent = missing.stream().filter(rank -> !seen.get(rank)).toList();
        String who = absent.isEmpty() ? Ranks.list(missing) + ", which came and left" : Ranks.list(absent);
        return new LobbyMessage(LobbyMessage.MISSING, who + acceptor.refusals().clauses()).encode();
    }

    private static List<Connection> connectionsOf(Map<Integer, Guest> guests) {
        return guests.values().stream().map(guest -> guest.connection).toList();
    }

    @Override
    public Verdict judge(Hello hello) {
        Verdict verdict = hello.judgedBy(Hello.RENDEZVOUS, worldSize, onlyJob == null ? hello.job() : onlyJob);
        boolean taken = waiting.getOrDefault(hello.job(), Map.of()).containsKey(hello.from());
        return verdict == Verdict.WELCOME && taken ? Verdict.RANK_TAKEN : verdict;
    }

    @Override
    public void admit(Hello hello, Connection connection) {
        seen.set(hello.from());
        waiting.computeIfAbsent(hello.job(), _ -> new HashMap<>()).put(hello.from(), new Guest(connection));
        connection.send(new LobbyMessage(oneHost ? LobbyMessage.ONE_HOST : LobbyMessage.ANY_HOST, "").encode());
    }

    @Override
    public void close() {
        acceptor.close();
        waiting.values().forEach(guests -> Connection.sendToAll(connectionsOf(guests), missingFrom(guests)));
    }
}
