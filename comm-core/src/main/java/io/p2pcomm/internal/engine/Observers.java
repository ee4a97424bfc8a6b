package io.p2pcomm.internal.engine;

import io.p2pcomm.Algorithm;
import io.p2pcomm.internal.engine.call.Verb;
import io.p2pcomm.internal.engine.fault.FailureDetector;
import io.p2pcomm.internal.engine.fault.Notice;
import io.p2pcomm.internal.engine.fault.PeerLinks;
import io.p2pcomm.internal.engine.group.GroupRegistry;
import io.p2pcomm.internal.engine.group.Observation;
import io.p2pcomm.internal.engine.progress.ProgressLoop;
import io.p2pcomm.internal.os.Host;
import io.p2pcomm.internal.status.StatusFile;
import io.p2pcomm.internal.trace.TraceFormat;
import io.p2pcomm.internal.trace.TraceHeader;
import io.p2pcomm.internal.trace.TraceWriter;
import java.nio.file.Path;
import java.time.Instant;
import java.util.Arrays;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** The parts of a rank that let it be looked into from outside, as the engine sees them. Needs the rank's lock. */
final class Observers {
    private final JobClock clock;
    private final @Nullable TraceWriter trace;
    private final Observation observation;
    private final StatusFile.Identity self;
    private final PeerLinks links;
    private final FailureDetector detector;
    private @Nullable StatusService status;

    Observers(int rank, int size, Observation observation, PeerLinks links, FailureDetector detector) {
        this.observation = observation;
        this.self = new StatusFile.Identity(observation.jobId(), rank, size);
        this.links = links;
        this.detector = detector;
        this.clock = new JobClock(rank, links);
        Path folder = observation.traceFolder().orElse(null);
        this.trace = folder == null ? null : new TraceWriter(folder, headerOf(self), clock::offset);
    }

    private static TraceHeader headerOf(StatusFile.Identity self) {
        ProcessHandle process = ProcessHandle.current();
        return new TraceHeader(
                self.jobId(),
                self.rank(),
                self.size(),
                Host.name(),
                process.pid() + " " + process.info().startInstant().orElse(Instant.EPOCH),
                System.currentTimeMillis(),
                TraceFormat.CAPACITY,
                Arrays.stream(Verb.values()).map(Verb::label).toList(),
                Arrays.stream(Algorithm.values()).map(Algorithm::name).toList());
    }

    @Nullable
    TraceWriter trace() {
        return trace;
    }

    void start(ProgressLoop loop, GroupRegistry groups) {
        status = new StatusService(self, loop, groups, detector, links);
        if (observation.servesStatus()) {
            status.open();
        }
        if (trace != null) {
            trace.start();
        }
    }

    void tick(long now) {
        Objects.requireNonNull(status).tick(now);
        if (trace != null && !detector.isDown(0)) {
            clock.tick();
        }
    }

    void onNotice(int peer, Notice notice) {
        switch (notice.topic()) {
            case STATUS_ASKED -> Objects.requireNonNull(status).onAsked(peer, notice);
            case STATUS_TOLD -> Objects.requireNonNull(status).onTold(peer, notice);
            case TIME_ASKED -> clock.onAsked(peer, notice);
            default -> clock.onTold(notice, System.nanoTime());
        }
    }

    /** Needs no lock. */
    void endTrace() {
        if (trace != null) {
            trace.close();
        }
    }

    void close() {
        Objects.requireNonNull(status).close();
        endTrace();
    }
}
