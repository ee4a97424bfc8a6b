package io.p2pcomm.internal.engine;

import io.p2pcomm.internal.engine.call.CallLedger;
import io.p2pcomm.internal.engine.call.Verb;
import io.p2pcomm.internal.engine.fault.FailureDetector;
import io.p2pcomm.internal.engine.fault.Notice;
import io.p2pcomm.internal.engine.group.Observation;
import io.p2pcomm.internal.message.PeerLink;
import io.p2pcomm.internal.os.Host;
import io.p2pcomm.internal.trace.TraceFormat;
import io.p2pcomm.internal.trace.TraceHeader;
import io.p2pcomm.internal.trace.TraceWriter;
import java.nio.file.Path;
import java.time.Instant;
import java.time.temporal.ChronoUnit;
import java.util.Arrays;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * A rank's trace, if it has one, and the clock that keeps that in step with rank 0's. The clock starts from this host's time
 * of day, and moves only as far as a round trip to rank 0 proves that wrong, so that a slow answer never spoils a good
 * clock. Needs the rank's lock.
 */
final class Tracing {
    /** Ticks with a question each, at the start; afterwards, from one question to the next. */
    private static final int TICKS = 20;

    private final int rank;
    private final List<PeerLink> links;
    private final FailureDetector detector;
    private final @Nullable TraceWriter writer;
    private long ticks;

    /** What makes nanoseconds since 1970 of a {@link System#nanoTime}. */
    private volatile long offset;

    Tracing(int rank, Observation observation, List<PeerLink> links, FailureDetector detector) {
        this.rank = rank;
        this.links = links;
        this.detector = detector;
        Instant now = Instant.now();
        long monotonic = System.nanoTime();
        this.offset = ChronoUnit.NANOS.between(Instant.EPOCH, now) - monotonic;
        Path folder = observation.traceFolder().orElse(null);
        this.writer = folder == null
                ? null
                : new TraceWriter(folder, header(observation.jobId(), rank, links.size()), this::offset);
    }

    private static TraceHeader header(long jobId, int rank, int size) {
        ProcessHandle process = ProcessHandle.current();
        return new TraceHeader(
                jobId,
                rank,
                size,
                Host.name(),
                process.pid() + " " + process.info().startInstant().orElse(Instant.EPOCH),
                System.currentTimeMillis(),
                TraceFormat.CAPACITY,
                Arrays.stream(Verb.values()).map(Verb::label).toList(),
                CallLedger.ALGORITHMS);
    }

    @Nullable
    TraceWriter writer() {
        return writer;
    }

    /** Needs no lock. */
    long offset() {
        return offset;
    }

    void start() {
        if (writer != null) {
            writer.start();
        }
    }

    /** Needs no lock. */
    void close() {
        if (writer != null) {
            writer.close();
        }
    }

    void tick() {
        if (writer != null && rank != 0 && !detector.isDown(0) && (ticks < TICKS || ticks % TICKS == 0)) {
            Notice.of(Notice.Topic.TIME_ASKED, 0, System.nanoTime(), "").sendOver(links.get(0));
        }
        ticks++;
    }

    void onAsked(int peer, Notice question) {
        new Notice(Notice.Topic.TIME_TOLD, 0, question.tag(), 0, System.nanoTime() + offset, new byte[0])
                .sendOver(links.get(peer));
    }

    /** Rank 0 read its clock at some moment between the question and now. */
    void onTold(Notice answer, long now) {
        offset = Math.max(answer.count() - now, Math.min(offset, answer.count() - answer.tag()));
    }
}
