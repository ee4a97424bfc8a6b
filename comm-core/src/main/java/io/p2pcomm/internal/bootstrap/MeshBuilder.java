package io.p2pcomm.internal.bootstrap;

import io.p2pcomm.internal.transport.tcp.Connection;
import io.p2pcomm.internal.transport.tcp.Listener;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.SortedMap;
import java.util.TreeMap;
import java.util.stream.IntStream;

/**
 * Connects a rank with every other. Of each pair the higher rank dials. With a peer list the lower one dials too once
 * nothing is happening, since two ranks whose lists differ might otherwise both wait, and never learn why.
 */
final class MeshBuilder implements Acceptor.Host {
    private static final Duration LULL = Duration.ofMillis(300);
    private static final int RANKS_EXPLAINED = 4;

    private final Attempt attempt;
    private final int rank;
    private final Directory directory;
    private final SortedMap<Integer, Peer> peers = new TreeMap<>();
    private final SortedMap<Integer, Dialer> dialers = new TreeMap<>();
    private final Map<Integer, Notice> departed = new TreeMap<>();
    private long progressNanos = System.nanoTime();

    private MeshBuilder(Attempt attempt, Directory directory) {
        this.attempt = attempt;
        this.rank = attempt.rank();
        this.directory = directory;
    }

    /** Closes the listener. */
    static Mesh connect(Attempt attempt, Listener listener, Directory directory) {
        MeshBuilder builder = new MeshBuilder(attempt, directory);
        try (Acceptor acceptor = new Acceptor(listener, attempt.signer(), attempt.worldSize(), builder)) {
            builder.awaitPeers(acceptor);
            return builder.mesh();
        } catch (RuntimeException e) {
            Notice notice = Notice.of(attempt.rank(), e);
            builder.dialers.values().forEach(dialer -> dialer.leave(notice.encode()));
            builder.mesh().giveUp(notice);
            throw e;
        }
    }

    private void awaitPeers(Acceptor acceptor) {
        while (true) {
            long nowNanos = System.nanoTime();
            peers.values().removeIf(this::hasLeft);
            acceptor.advance(nowNanos);
            dial(nowNanos);
            if (peers.size() == attempt.worldSize() - 1) {
                return;
            }
            if (attempt.isOverdue()) {
                throw attempt.timeout(describeMissing() + acceptor.refusals().clauses());
            }
            attempt.await();
        }
    }

    /** No peer can have finished joining without this rank, so whatever it sends is still for us to read. */
    private boolean hasLeft(Peer peer) {
        Notice notice = peer.read();
        if (notice == null) {
            return false;
        }
        if (!directory.fixed() || notice.culprit() != peer.rank()) {
            throw notice.toException();
        }
        departed.put(peer.rank(), notice);
        peer.connection().close();
        return true;
    }

    private void dial(long nowNanos) {
        boolean upwardsToo = directory.fixed() && nowNanos - progressNanos > LULL.toNanos();
        for (int peer = 0; peer < attempt.worldSize(); peer++) {
            if (peer == rank || peers.containsKey(peer)) {
                continue;
            }
            Dialer dialer = dialers.get(peer);
            if (dialer == null && (peer < rank || upwardsToo)) {
                Hello hello = new Hello(rank, peer, attempt.worldSize(), directory.job());
                dialer = new Dialer(attempt, directory.addresses().get(peer), hello);
                dialers.put(peer, dialer);
            }
            Connection connection = dialer == null ? null : dialer.advance(nowNanos);
            if (connection != null) {
                add(peer, connection);
            }
        }
    }

    @Override
    public Verdict judge(Hello hello) {
        Verdict verdict = hello.judgedBy(rank, attempt.worldSize(), directory.job());
        if (verdict != Verdict.WELCOME) {
            return verdict;
        }
        if (peers.containsKey(hello.from())) {
            // Usually just the loser of two dials by the same process.
            return Verdict.CROSSED;
        }
        Dialer ours = dialers.get(hello.from());
        return hello.from() < rank && ours != null && ours.awaitsVerdict() ? Verdict.CROSSED : Verdict.WELCOME;
    }

    @Override
    public void admit(Hello hello, Connection connection) {
        add(hello.from(), connection);
    }

    private void add(int peer, Connection connection) {
        peers.put(peer, new Peer(peer, attempt.worldSize(), connection));
        departed.remove(peer);
        progressNanos = System.nanoTime();
        Dialer dialer = dialers.remove(peer);
        if (dialer != null) {
            dialer.close();
        }
    }

    private Mesh mesh() {
        return new Mesh(attempt, rank, List.copyOf(peers.values()));
    }

    /** Ranks that came and gave up are told apart from those that never came, for whom they were probably waiting. */
    private String describeMissing() {
        List<Integer> absent = IntStream.range(0, attempt.worldSize())
                .filter(peer -> peer != rank && !peers.containsKey(peer) && !departed.containsKey(peer))
                .boxed()
                .toList();
        StringBuilder text = new StringBuilder(Ranks.list(absent.isEmpty() ? List.copyOf(departed.keySet()) : absent));
        for (int peer : absent.subList(0, Math.min(absent.size(), RANKS_EXPLAINED))) {
            if (dialers.containsKey(peer)) {
                text.append("; rank ").append(peer).append(" at ").append(dialers.get(peer));
            }
        }
        if (absent.isEmpty()) {
            text.append("; ").append(departed.values().iterator().next().text());
        }
        return text.toString();
    }
}
