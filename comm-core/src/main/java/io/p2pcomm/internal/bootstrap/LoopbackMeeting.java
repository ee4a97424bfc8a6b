package io.p2pcomm.internal.bootstrap;

import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;
import java.util.stream.IntStream;

/** Where ranks that are threads of one JVM meet, once. They listen on loopback whatever the settings say. */
final class LoopbackMeeting {
    private final Map<Integer, String> cards = new ConcurrentHashMap<>();
    private final CountDownLatch arrivals;

    LoopbackMeeting(int ranks) {
        this.arrivals = new CountDownLatch(ranks);
    }

    Mesh connect(Attempt attempt) {
        try (Post post = new Post(attempt, Optional.empty(), Optional.empty())) {
            cards.put(attempt.rank(), post.open(true).toString());
            arrivals.countDown();
            if (!arrivals.await(attempt.nanosLeft(), TimeUnit.NANOSECONDS)) {
                List<Integer> missing = IntStream.range(0, attempt.worldSize())
                        .filter(rank -> !cards.containsKey(rank))
                        .boxed()
                        .toList();
                if (!missing.isEmpty()) {
                    throw attempt.timeout(Ranks.list(missing));
                }
            }
            return post.connect(List.copyOf(cards.values()));
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
            throw attempt.interrupted();
        }
    }
}
