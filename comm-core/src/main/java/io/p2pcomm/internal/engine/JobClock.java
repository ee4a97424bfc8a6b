package io.p2pcomm.internal.engine;

import io.p2pcomm.internal.engine.fault.Notice;
import io.p2pcomm.internal.engine.fault.PeerLinks;
import java.time.Instant;
import java.time.temporal.ChronoUnit;

/**
 * Keeps a traced rank's timeline in step with rank 0's. It starts from this host's own time of day, and moves only as far as
 * a round trip to rank 0 proves that wrong, so that a slow answer never spoils a good clock. Needs the rank's lock.
 */
final class JobClock {
    /** Ticks with a question each, at the start; afterwards, from one question to the next. */
    private static final int TICKS = 20;

    private final int rank;
    private final PeerLinks links;
    private long ticks;

    /** What makes nanoseconds since 1970 of a {@link System#nanoTime}. */
    private volatile long offset;

    JobClock(int rank, PeerLinks links) {
        this.rank = rank;
        this.links = links;
        Instant now = Instant.now();
        long monotonic = System.nanoTime();
        this.offset = ChronoUnit.NANOS.between(Instant.EPOCH, now) - monotonic;
    }

    /** Needs no lock. */
    long offset() {
        return offset;
    }

    void tick() {
        if (rank != 0 && (ticks < TICKS || ticks % TICKS == 0)) {
            links.tell(0, Notice.of(Notice.Topic.TIME_ASKED, 0, System.nanoTime(), ""));
        }
        ticks++;
    }

    void onAsked(int peer, Notice question) {
        links.tell(
                peer,
                new Notice(Notice.Topic.TIME_TOLD, 0, question.tag(), 0, System.nanoTime() + offset, new byte[0]));
    }

    /** Rank 0 read its clock at some moment between the question and now. */
    void onTold(Notice answer, long now) {
        offset = Math.max(answer.count() - now, Math.min(offset, answer.count() - answer.tag()));
    }
}
