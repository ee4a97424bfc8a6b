package io.p2pcomm.internal.bootstrap.mesh;

import io.p2pcomm.CommException;
import io.p2pcomm.internal.bootstrap.config.Ranks;
import io.p2pcomm.internal.transport.tcp.Connection;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.function.IntUnaryOperator;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/**
 * An authenticated connection with every other rank, over which the ranks agree on the rest of their set-up. Needs the
 * rank's lock. Closing the network closes the connections.
 */
public final class Mesh {
    private static final Duration TIME_TO_TELL = Duration.ofMillis(200);

    private final @Nullable JoinAttempt attempt;
    private final int rank;
    private final List<JoiningPeer> peers;
    private final @Nullable ExtraConnections extras;
    private boolean gaveUp;

    /** Takes the other ranks, in order. */
    Mesh(@Nullable JoinAttempt attempt, int rank, List<JoiningPeer> peers, @Nullable ExtraConnections extras) {
        this.extras = extras;
        this.attempt = attempt;
        this.rank = rank;
        this.peers = peers;
    }

    public int rank() {
        return rank;
    }

    public int size() {
        return peers.size() + 1;
    }

    public static Mesh alone() {
        return new Mesh(null, 0, List.of(), null);
    }

    /**
     * Gives every rank this one's blob, of up to 64 KiB, and returns all of them in rank order. It counts against the
     * deadline for joining, and tells the peers before it throws.
     */
    public List<byte[]> exchange(byte[] mine) {
        if (mine.length > JoiningPeer.BLOB_LIMIT_BYTES) {
            throw new IllegalArgumentException(
                    "a blob of " + mine.length + " bytes is over the limit of " + JoiningPeer.BLOB_LIMIT_BYTES);
        }
        swap(mine, Mesh::hasSwapped, () -> {});
        List<byte[]> blobs = new ArrayList<>();
        peers.forEach(peer -> blobs.add(peer.takeBlob()));
        blobs.add(rank, mine);
        return blobs;
    }

    /** Ends joining with one connection to each peer. */
    public void finish() {
        finish(_ -> 1, 0);
    }

    /**
     * Ends joining; data frames may follow. A rank that dies in an exchange may have reached only some peers, and if
     * those had gone on to data frames they could not read why the others give up. So this last round lets a death pass,
     * for whoever takes over the {@linkplain Connection#ended ended} connection to report.
     *
     * @param connectionsTo how many connections to have with a peer, which has to ask for as many
     * @param attemptId the same on all ranks, and different in each attempt to join
     */
    public void finish(IntUnaryOperator connectionsTo, long attemptId) {
        if (attempt == null || extras == null) {
            return;
        }
        extras.start(peers, connectionsTo, attemptId);
        dialExtras(attempt, extras);
        // A peer's blob shows that it has all the connections that it dials. Until then this rank has to accept them.
        swap(new byte[0], peer -> peer.hasDied() || hasSwapped(peer), extras::advance);
        extras.close();
    }

    private void dialExtras(JoinAttempt attempt, ExtraConnections extras) {
        try {
            for (extras.advance(); extras.unanswered().isPresent(); extras.advance()) {
                for (JoiningPeer peer : peers) {
                    JoinFailure report = peer.read();
                    if (report != null) {
                        throw report.toException();
                    }
                }
                if (attempt.isOverdue()) {
                    throw attempt.timeout(extras.unanswered().get());
                }
                attempt.await();
            }
        } catch (CommException e) {
            giveUp(JoinFailure.of(rank, e));
            throw e;
        }
    }

    private void swap(byte[] mine, Predicate<JoiningPeer> done, Runnable meanwhile) {
        if (attempt == null) {
            return;
        }
        Connection.sendToAll(connections(), JoiningPeer.encode(mine));
        try {
            await(attempt, done, meanwhile);
        } catch (CommException e) {
            giveUp(JoinFailure.of(rank, e));
            throw e;
        }
    }

    private void await(JoinAttempt attempt, Predicate<JoiningPeer> done, Runnable meanwhile) {
        List<JoiningPeer> awaited = new ArrayList<>(peers);
        while (true) {
            meanwhile.run();
            awaited.removeIf(done);
            if (awaited.isEmpty()) {
                return;
            }
            if (attempt.isOverdue()) {
                throw attempt.timeout(
                        Ranks.list(awaited.stream().map(JoiningPeer::rank).toList())
                                + ", which connected to it but did not finish joining");
            }
            attempt.await();
        }
    }

    /** Reads nothing after the blob, since the peer may have finished joining and be sending data frames. */
    private static boolean hasSwapped(JoiningPeer peer) {
        JoinFailure report = peer.hasBlob() ? null : peer.read();
        if (report != null) {
            throw report.toException();
        }
        return peer.hasBlob() && peer.connection().flushed();
    }

    /** Tells the peers why this rank gives up, if they have not been told yet. Never throws. */
    public void fail(String reason) {
        giveUp(JoinFailure.gaveUp(rank, reason));
    }

    void giveUp(JoinFailure report) {
        if (attempt == null || gaveUp) {
            return;
        }
        gaveUp = true;
        List<Connection> connections = connections();
        Connection.sendToAll(connections, report.encode());
        long startNanos = System.nanoTime();
        while (!connections.stream().allMatch(Connection::flushed)
                && System.nanoTime() - startNanos < TIME_TO_TELL.toNanos()) {
            attempt.poll();
        }
    }

    public Connection connection(int peer) {
        if (peer == rank) {
            throw new IllegalArgumentException("rank " + rank + " has no connection with itself");
        }
        return peers.get(peer < rank ? peer : peer - 1).connection();
    }

    /** Returns all the connections with a peer, the first one first. */
    public List<Connection> connections(int peer) {
        List<Connection> all = new ArrayList<>(extras == null ? List.of() : extras.with(peer));
        all.addFirst(connection(peer));
        return all;
    }

    private List<Connection> connections() {
        return peers.stream().map(JoiningPeer::connection).toList();
    }
}
