package io.p2pcomm.internal.cli.inspect;

import com.fasterxml.jackson.core.JsonFactory;
import com.fasterxml.jackson.core.JsonGenerator;
import io.p2pcomm.internal.trace.TraceEntry;
import io.p2pcomm.internal.trace.TraceHeader;
import io.p2pcomm.internal.trace.TraceRecord;
import java.io.Closeable;
import java.io.IOException;
import java.io.OutputStream;
import java.math.BigDecimal;

/** Writes the Chrome trace format as a stream, one rank after the other. Each rank is a process. */
final class ChromeTrace implements Closeable {
    private static final int PAUSE_TRACK = 1;
    private static final int FIRST_LANE_TRACK = 2;

    /** Slices on a track must not overlap, so calls that do get lanes. One that finds none free is cut short. */
    private static final int MAX_LANES = 64;

    /** A shorter wait is given only as an argument of its call. */
    private static final long SHOWN_WAIT_NANOS = 1000;

    private final JsonGenerator json;
    private final long origin;
    private final long[] laneEnds = new long[MAX_LANES];
    private int lanes;
    private int process;

    /** Times count from the origin, which is by the job's clock. */
    ChromeTrace(OutputStream out, long origin) throws IOException {
        this.json = new JsonFactory().createGenerator(out);
        this.origin = origin;
        json.writeStartObject();
        json.writeStringField("displayTimeUnit", "ns");
        json.writeArrayFieldStart("traceEvents");
    }

    void beginRank(String name) throws IOException {
        process++;
        lanes = 0;
        name("process_name", 0, name);
        name("thread_name", PAUSE_TRACK, "collector");
    }

    void add(TraceRecord record, TraceEntry entry, Arrivals.Wait wait) throws IOException {
        long end = entry.end() + record.clockOffset() - origin;
        long start = end - (entry.end() - entry.start());
        if (entry.kind() == TraceEntry.Activity.PAUSE) {
            beginSlice("collector pause", "gc", PAUSE_TRACK, start, end);
            json.writeEndObject();
            return;
        }
        int lane = laneFor(start);
        long shownStart = Math.min(Math.max(start, laneEnds[lane]), end);
        laneEnds[lane] = Math.max(laneEnds[lane], end);
        int track = FIRST_LANE_TRACK + lane;
        beginSlice(record.header().operations().get(entry.operation()), "operation", track, shownStart, end);
        writeArguments(record.header(), entry, wait);
        json.writeEndObject();
        long waitEnd = start + wait.nanos();
        if (waitEnd - shownStart >= SHOWN_WAIT_NANOS) {
            beginSlice("waiting for rank " + wait.rank(), "wait", track, shownStart, waitEnd);
            json.writeEndObject();
            if (end > waitEnd && !entry.failed()) {
                beginSlice("transfer", "transfer", track, waitEnd, end);
                json.writeEndObject();
            }
        }
    }

    private void writeArguments(TraceHeader header, TraceEntry entry, Arrivals.Wait wait) throws IOException {
        json.writeObjectFieldStart("args");
        json.writeNumberField("sequence", entry.sequence());
        json.writeNumberField("bytes", entry.bytes());
        json.writeNumberField("waitedNanos", wait.nanos());
        if (entry.group() != 0) {
            json.writeStringField("group", Long.toHexString(entry.group()));
        }
        if (entry.algorithm() >= 0) {
            json.writeStringField("algorithm", header.algorithms().get(entry.algorithm()));
        }
        if (entry.failed()) {
            json.writeBooleanField("failed", true);
        }
        json.writeEndObject();
    }

    private int laneFor(long start) throws IOException {
        int earliest = 0;
        for (int lane = 0; lane < lanes; lane++) {
            if (laneEnds[lane] <= start) {
                return lane;
            }
            earliest = laneEnds[lane] < laneEnds[earliest] ? lane : earliest;
        }
        if (lanes == MAX_LANES) {
            return earliest;
        }
        name("thread_name", FIRST_LANE_TRACK + lanes, lanes == 0 ? "operations" : "overlapping operations");
        laneEnds[lanes] = start;
        return lanes++;
    }

    private void beginSlice(String name, String category, int track, long start, long end) throws IOException {
        beginEvent(name, "X", track);
        json.writeStringField("cat", category);
        json.writeNumberField("ts", BigDecimal.valueOf(start, 3));
        json.writeNumberField("dur", BigDecimal.valueOf(end - start, 3));
    }

    private void name(String what, int track, String name) throws IOException {
        beginEvent(what, "M", track);
        json.writeObjectFieldStart("args");
        json.writeStringField("name", name);
        json.writeEndObject();
        json.writeEndObject();
    }

    private void beginEvent(String name, String phase, int track) throws IOException {
        json.writeStartObject();
        json.writeStringField("name", name);
        json.writeStringField("ph", phase);
        json.writeNumberField("pid", process);
        // Viewers take a thread's number to be unique over all processes.
        json.writeNumberField("tid", process * (FIRST_LANE_TRACK + MAX_LANES) + track);
    }

    @Override
    public void close() throws IOException {
        try (json) {
            json.writeEndArray();
            json.writeEndObject();
        }
    }
}
