package io.p2pcomm.internal.bootstrap.rendezvous;

import io.p2pcomm.internal.bootstrap.config.Ranks;
import io.p2pcomm.internal.bootstrap.mesh.JoinAttempt;
import io.p2pcomm.internal.bootstrap.mesh.Mesh;
import io.p2pcomm.internal.bootstrap.mesh.PeerListener;
import io.p2pcomm.internal.bootstrap.mesh.RendezvousRoute;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;
import java.util.stream.IntStream;

/** The rendezvous of ranks that are threads of one JVM, for one use. They listen on loopback whatever the settings say. */
public final class InProcessRendezvous {
    private final Map<Integer, String> addresses = new ConcurrentHashMap<>();
    private final CountDownLatch arrivals;

    public InProcessRendezvous(int ranks) {
        this.arrivals = new CountDownLatch(ranks);
    }

    public Mesh connect(JoinAttempt attempt) {
        try (PeerListener listener = new PeerListener(attempt, Optional.empty(), Optional.empty())) {
            attempt.follow(RendezvousRoute.LOOPBACK);
            addresses.put(attempt.rank(), listener.open().toString());
            arrivals.countDown();
            if (!arrivals.await(attempt.nanosLeft(), TimeUnit.NANOSECONDS)) {
                List<Integer> missing = IntStream.range(0, attempt.worldSize())
                        .filter(rank -> !addresses.containsKey(rank))
                        .boxed()
                        .toList();
                if (!missing.isEmpty()) {
                    throw attempt.timeout(Ranks.list(missing));
                }
            }
            return listener.connect(List.copyOf(addresses.values()));
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
            throw attempt.interrupted();
        }
    }
}
