package io.p2pcomm.internal.bootstrap;

import io.p2pcomm.CommException;
import io.p2pcomm.internal.transport.tcp.Connection;
import java.net.ProtocolException;
import java.time.Duration;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** A rank's stay in the {@link Lobby}. If the lobby goes away the rank dials again: its host may be restarting. */
final class Visit implements AutoCloseable {
    private static final Duration TIME_TO_ASK = Duration.ofMillis(500);
    private static final int MISSING_LIMIT_BYTES = 16 * 1024;

    private final Attempt attempt;
    private final Venue venue;
    private final Post post;
    private Venue.@Nullable Door door;
    private @Nullable Dialer dialer;
    private @Nullable Connection connection;
    private @Nullable List<String> table;
    private String missing = "";
    private boolean answered;

    Visit(Attempt attempt, Venue venue, Post post) {
        this.attempt = attempt;
        this.venue = venue;
        this.post = post;
    }

    /** Publishes this rank's card, and returns everybody's. */
    List<String> awaitTable() {
        while (true) {
            dial();
            listen();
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
        Venue.Door current = venue.door();
        if (connection != null) {
            return;
        }
        if (dialer == null || !current.equals(door)) {
            if (dialer != null) {
                dialer.close();
            }
            door = current;
            Hello hello = new Hello(attempt.rank(), Hello.RENDEZVOUS, attempt.worldSize(), current.job());
            dialer = new Dialer(attempt, current.addresses(), hello);
        }
        connection = dialer.advance(System.nanoTime());
        if (connection != null) {
            dialer = null;
        } else if (dialer.hasFailedEverywhere()) {
            venue.knockedInVain(dialer.toString());
        }
    }

    private void listen() {
        Connection lobby = connection;
        if (lobby == null) {
            return;
        }
        try {
            int limitBytes = MISSING_LIMIT_BYTES + attempt.worldSize() * (Card.LIMIT_BYTES + 1);
            for (byte[] bytes; (bytes = lobby.receive(limitBytes)) != null; ) {
                handle(lobby, LobbyMessage.decode(bytes));
            }
        } catch (ProtocolException e) {
            throw new CommException(venue + " sent " + e.getMessage(), e);
        }
        if (lobby.ended()) {
            lobby.close();
            connection = null;
        }
    }

    private void handle(Connection lobby, LobbyMessage message) throws ProtocolException {
        switch (message.kind()) {
            case LobbyMessage.ONE_HOST, LobbyMessage.ANY_HOST -> {
                Card card = post.open(message.kind() == LobbyMessage.ONE_HOST);
                lobby.send(new LobbyMessage(LobbyMessage.CARD, card.toString()).encode());
            }
            case LobbyMessage.TABLE -> table = message.text().lines().toList();
            case LobbyMessage.MISSING -> {
                missing = message.text();
                answered = true;
            }
            default -> throw new ProtocolException("a message of no known kind");
        }
    }

    private void askWhoIsMissing() {
        if (connection != null) {
            answered = false;
            connection.send(new LobbyMessage(LobbyMessage.MISSING, "").encode());
        }
        while (connection != null && table == null && !answered && -attempt.nanosLeft() < TIME_TO_ASK.toNanos()) {
            attempt.poll();
            listen();
        }
    }

    private String describeMissing() {
        if (!missing.isEmpty()) {
            return missing + "; the job meets at " + venue;
        }
        if (connection != null) {
            return "an answer from " + venue;
        }
        String details = dialer == null ? "" : dialer.toString();
        return "rank 0 or the launcher to let it into " + venue + (details.isEmpty() ? "" : "; " + details);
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
