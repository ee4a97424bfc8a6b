package io.p2pcomm.internal.bootstrap.mesh;

import io.p2pcomm.internal.bootstrap.config.Ranks;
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
final class MeshBuilder implements HandshakeAcceptor.Admission {
    private static final Duration IDLE_BEFORE_DIALING_UPWARDS = Duration.ofMillis(300);
    private static final int RANKS_EXPLAINED = 4;

    private final JoinAttempt attempt;
    private final int rank;
    private final PeerDirectory directory;
    private final SortedMap<Integer, JoiningPeer> peers = new TreeMap<>();
    private final SortedMap<Integer, MultiAddressDialer> dialers = new TreeMap<>();
    private final Map<Integer, JoinFailure> departed = new TreeMap<>();
    private long progressNanos = System.nanoTime();

    private MeshBuilder(JoinAttempt attempt, PeerDirectory directory) {
        this.attempt = attempt;
        this.rank = attempt.rank();
        this.directory = directory;
    }

    /** Takes over the listener, which stays open until the mesh is {@linkplain Mesh#finish finished}. */
    static Mesh connect(JoinAttempt attempt, Listener listener, PeerDirectory directory) {
        MeshBuilder builder = new MeshBuilder(attempt, directory);
        HandshakeAcceptor acceptor = new HandshakeAcceptor(listener, attempt.signer(), attempt.worldSize(), builder);
        try {
            builder.awaitPeers(acceptor);
            acceptor.pause();
            return builder.mesh(acceptor);
        } catch (RuntimeException e) {
            acceptor.close();
            JoinFailure report = JoinFailure.of(attempt.rank(), e);
            builder.dialers.values().forEach(dialer -> dialer.leave(report.encode()));
            builder.mesh(acceptor).giveUp(report);
            throw e;
        }
    }

    private void awaitPeers(HandshakeAcceptor acceptor) {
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

    /**
     * Returns whether a peer of a peer list has given up; it may come back. Any other failure is thrown. Reading is safe
     * here, because no peer can have gone on to data frames without this rank.
     */
    private boolean hasLeft(JoiningPeer peer) {
        JoinFailure report = peer.read();
        if (report == null) {
            return false;
        }
        if (!directory.fixed() || report.culprit() != peer.rank()) {
            throw report.toException();
        }
        departed.put(peer.rank(), report);
        peer.connection().close();
        return true;
    }

    private void dial(long nowNanos) {
        boolean upwardsToo = directory.fixed() && nowNanos - progressNanos > IDLE_BEFORE_DIALING_UPWARDS.toNanos();
        for (int peer = 0; peer < attempt.worldSize(); peer++) {
            if (peer == rank || peers.containsKey(peer)) {
                continue;
            }
            MultiAddressDialer dialer = dialers.get(peer);
            if (dialer == null && (peer < rank || upwardsToo)) {
                Hello hello = new Hello(rank, peer, attempt.worldSize(), directory.job());
                dialer = new MultiAddressDialer(attempt, directory.addresses().get(peer), hello);
                dialers.put(peer, dialer);
            }
            Connection connection = dialer == null ? null : dialer.advance(nowNanos);
            if (connection != null) {
                add(peer, connection);
            }
        }
    }

    @Override
    public HandshakeResult judge(Hello hello) {
        HandshakeResult result = hello.judgedBy(rank, attempt.worldSize(), directory.job());
        if (result != HandshakeResult.WELCOME) {
            return result;
        }
        if (peers.containsKey(hello.from())) {
            // Usually this is the slower of two connections from the same process.
            return HandshakeResult.CROSSED;
        }
        MultiAddressDialer ours = dialers.get(hello.from());
        return hello.from() < rank && ours != null && ours.awaitsResult()
                ? HandshakeResult.CROSSED
                : HandshakeResult.WELCOME;
    }

    @Override
    public void admit(Hello hello, Connection connection) {
        add(hello.from(), connection);
    }

    private void add(int peer, Connection connection) {
        peers.put(peer, new JoiningPeer(peer, attempt.worldSize(), connection));
        departed.remove(peer);
        progressNanos = System.nanoTime();
        MultiAddressDialer dialer = dialers.remove(peer);
        if (dialer != null) {
            dialer.close();
        }
    }

    private Mesh mesh(HandshakeAcceptor acceptor) {
        return new Mesh(
                attempt, rank, List.copyOf(peers.values()), new ExtraConnections(attempt, acceptor, directory.job()));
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
