package io.p2pcomm.internal.cli.inspect;

import com.fasterxml.jackson.core.JsonFactory;
import com.fasterxml.jackson.core.JsonGenerator;
import io.p2pcomm.internal.status.RankStatus;
import java.io.IOException;
import java.io.OutputStream;
import java.util.BitSet;
import java.util.List;
import java.util.Locale;

/** Jobs' status for scripts. Its fields are released, so they may only be added to. */
public final class StatusJson {
    private StatusJson() {}

    public static void write(List<JobStatus> jobs, OutputStream out) throws IOException {
        try (JsonGenerator json =
                new JsonFactory().createGenerator(out).disable(JsonGenerator.Feature.AUTO_CLOSE_TARGET)) {
            json.writeStartObject();
            json.writeArrayFieldStart("jobs");
            for (JobStatus job : jobs) {
                writeJob(job, json);
            }
            json.writeEndArray();
            json.writeEndObject();
            json.writeRaw('\n');
        }
    }

    private static void writeJob(JobStatus job, JsonGenerator json) throws IOException {
        Verdict verdict = Verdict.of(job);
        json.writeStartObject();
        json.writeStringField("id", Long.toHexString(job.jobId));
        json.writeStringField("verdict", verdict.text());
        writeRanks("culprits", job.where(verdict.culprits()::contains), json);
        json.writeArrayFieldStart("ranks");
        for (RankView view : job.ranks) {
            writeRank(view, json);
        }
        json.writeEndArray();
        json.writeEndObject();
    }

    private static void writeRank(RankView view, JsonGenerator json) throws IOException {
        json.writeStartObject();
        json.writeNumberField("rank", view.rank());
        json.writeStringField("state", view.state().name().toLowerCase(Locale.ROOT));
        if (view.pid() != 0) {
            json.writeNumberField("pid", view.pid());
        }
        if (!view.fate().isEmpty()) {
            json.writeStringField("fate", view.fate());
        }
        RankStatus status = view.status();
        if (status != null) {
            json.writeStringField("host", status.host());
            json.writeNumberField("idleMillis", status.idleMillis());
            json.writeArrayFieldStart("calls");
            for (RankStatus.OpenCall call : status.calls()) {
                json.writeStartObject();
                json.writeStringField("call", RankView.title(call));
                json.writeNumberField("millis", call.millis());
                writeRanks("waitsFor", call.waitsFor(), json);
                json.writeEndObject();
            }
            json.writeEndArray();
            json.writeStringField("thread", status.thread());
            json.writeFieldName("stack");
            json.writeArray(
                    status.stack().toArray(String[]::new), 0, status.stack().size());
        }
        json.writeEndObject();
    }

    private static void writeRanks(String name, BitSet ranks, JsonGenerator json) throws IOException {
        json.writeFieldName(name);
        json.writeArray(ranks.stream().toArray(), 0, ranks.cardinality());
    }
}
