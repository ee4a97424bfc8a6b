package io.p2pcomm.internal.cli.inspect;

import io.p2pcomm.internal.cli.rank.Failures;
import io.p2pcomm.internal.text.Text;
import io.p2pcomm.internal.trace.TraceRecord;
import java.io.IOException;
import java.io.PrintStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.time.Instant;
import java.util.ArrayList;
import java.util.List;
import java.util.UUID;
import java.util.function.Consumer;

/** Merges a run's records. It reads each twice, first for the arrivals and then for the timeline, and keeps no entries. */
public final class TraceMerge {
    private final Consumer<String> remarks;
    private final TraceSummary summary = new TraceSummary();

    /** When the first entry began, by the job's clock. */
    private long origin = Long.MAX_VALUE;

    private TraceMerge(Consumer<String> remarks) {
        this.remarks = remarks;
    }

    /**
     * Writes {@code trace.json} in the folder, prints the summary, and names on {@code asides} what is missing.
     *
     * @param notBefore a run that began earlier is not the one that is meant
     */
    public static void merge(Path folder, Instant notBefore, PrintStream out, PrintStream asides) throws IOException {
        TraceMerge merge = new TraceMerge(text -> asides.println("p2pcomm: " + Text.printable(text)));
        List<List<TraceRecord>> jobs = TracedRun.in(folder, notBefore, merge.remarks);
        Path target = folder.resolve("trace.json");
        // Launchers on several hosts may merge into a shared folder at the same time.
        Path partial = folder.resolve("trace.json." + UUID.randomUUID());
        try {
            merge.write(jobs, partial);
            Files.move(partial, target, StandardCopyOption.ATOMIC_MOVE);
        } catch (IOException e) {
            throw new IOException("cannot merge into " + target + ": " + Failures.reason(e), e);
        } finally {
            Files.deleteIfExists(partial);
        }
        out.println("wrote " + Text.printable(target.toString()) + ", which ui.perfetto.dev opens");
        merge.summary.print(out);
    }

    private void write(List<List<TraceRecord>> jobs, Path file) throws IOException {
        List<Arrivals> arrivals = new ArrayList<>();
        for (List<TraceRecord> job : jobs) {
            arrivals.add(survey(job));
        }
        try (ChromeTrace trace = new ChromeTrace(Files.newOutputStream(file), origin)) {
            for (int job = 0; job < jobs.size(); job++) {
                for (TraceRecord record : jobs.get(job)) {
                    addRank(record, jobs.size() == 1 ? "" : " of job " + (job + 1), arrivals.get(job), trace);
                }
            }
        }
    }

    private Arrivals survey(List<TraceRecord> job) throws IOException {
        Arrivals arrivals = new Arrivals();
        for (TraceRecord record : job) {
            long damaged = record.read(entry -> {
                arrivals.add(record, entry);
                origin = Math.min(origin, entry.start() + record.clockOffset());
            });
            String whose = "the record of rank " + record.header().rank() + ", " + record.path() + ", ";
            if (damaged > 0) {
                remarks.accept(whose + "is damaged: " + damaged + " of its entries are left out");
            }
            if (!record.closed()) {
                remarks.accept(whose + "ends early: the rank was killed, is still running, or ran out of disk");
            }
            if (record.overwritten() > 0) {
                remarks.accept(whose + "was full, and has lost its first " + record.overwritten() + " entries");
            }
            if (record.dropped() > 0) {
                remarks.accept(
                        whose + "lacks " + record.dropped() + " entries that came faster than the disk took them");
            }
        }
        return arrivals;
    }

    private void addRank(TraceRecord record, String suffix, Arrivals arrivals, ChromeTrace trace) throws IOException {
        trace.beginRank("rank " + record.header().rank() + suffix + " on "
                + record.header().host());
        record.read(entry -> {
            Arrivals.Wait wait = arrivals.waitOf(record, entry);
            trace.add(record, entry, wait);
            summary.add(record, entry, wait);
        });
        summary.endRank(suffix);
    }
}
