package io.p2pcomm.failure;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.p2pcomm.PeerFailedException;
import java.io.Serializable;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.concurrent.TimeUnit;

/** Something that a rank has been told to do. Every wait for it has a deadline, past which the rank counts as hung. */
final class Call<T> {
    private static final long HANG_SECONDS = 45;

    /** Linux's monotonic clock is the same in every process. */
    record Outcome(Object value, Throwable thrown, long endedNanos) implements Serializable {
        static Outcome of(Rank.Query<?> query, Seat seat) {
            try {
                return new Outcome(query.on(seat), null, System.nanoTime());
            } catch (Throwable thrown) {
                return new Outcome(null, thrown, System.nanoTime());
            }
        }
    }

    static final class Hang extends AssertionError {
        private static final long serialVersionUID = 1;

        Hang() {
            super("a rank has hung for " + HANG_SECONDS + " s");
        }
    }

    private final CompletableFuture<Outcome> outcome = new CompletableFuture<>();

    void complete(Outcome result) {
        outcome.complete(result);
    }

    boolean isDone() {
        return outcome.isDone();
    }

    Outcome outcome() {
        try {
            return outcome.copy().orTimeout(HANG_SECONDS, TimeUnit.SECONDS).join();
        } catch (CompletionException _) {
            throw new Hang();
        }
    }

    @SuppressWarnings("unchecked")
    T get() {
        if (outcome().thrown != null) {
            throw new AssertionError("a rank threw " + outcome().thrown, outcome().thrown);
        }
        return (T) outcome().value;
    }

    /** Requires exactly this exception, with all these texts in its message. */
    <E extends Throwable> E fails(Class<E> type, String... texts) {
        Throwable thrown = outcome().thrown;
        if (thrown == null || thrown.getClass() != type) {
            throw new AssertionError(
                    "expected " + type.getSimpleName() + " " + List.of(texts) + ", but got " + thrown, thrown);
        }
        for (String text : texts) {
            assertTrue(thrown.getMessage().contains(text), () -> "no '" + text + "' in: " + thrown.getMessage());
        }
        return type.cast(thrown);
    }

    Call<T> blames(int rank, String... texts) {
        PeerFailedException thrown = fails(PeerFailedException.class, texts);
        assertEquals(rank, thrown.rank(), thrown.getMessage());
        return this;
    }

    Call<T> endedWithin(Duration limit, long sinceNanos) {
        Duration taken = Duration.ofNanos(outcome().endedNanos - sinceNanos);
        assertTrue(taken.compareTo(limit) <= 0, "it took " + taken);
        return this;
    }
}
