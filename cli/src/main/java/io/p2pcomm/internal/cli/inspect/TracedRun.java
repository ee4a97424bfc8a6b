package io.p2pcomm.internal.cli.inspect;

import io.p2pcomm.internal.cli.rank.Failures;
import io.p2pcomm.internal.trace.TraceFormat;
import io.p2pcomm.internal.trace.TraceRecord;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Instant;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.Comparator;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.SortedMap;
import java.util.TreeMap;
import java.util.function.Consumer;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** Picks from a folder the records of the latest run: a job, and the jobs that share a process with it, as a grown one does. */
final class TracedRun {
    private TracedRun() {}

    /** Returns the records by job, oldest first, and by rank. It passes on a line for all that it leaves out or misses. */
    static List<List<TraceRecord>> in(Path folder, Instant notBefore, Consumer<String> remarks) throws IOException {
        List<TraceRecord> all = open(folder, remarks);
        if (all.isEmpty() || all.getLast().header().startedMillis() < notBefore.toEpochMilli()) {
            throw new IllegalArgumentException(
                    "there is no usable trace record " + (all.isEmpty() ? "" : "of this job ") + "in " + folder);
        }
        Set<Long> jobs = new HashSet<>(Set.of(all.getLast().header().jobId()));
        for (boolean grew = true; grew; ) {
            Set<String> processes = all.stream()
                    .filter(record -> jobs.contains(record.header().jobId()))
                    .map(TracedRun::process)
                    .collect(Collectors.toSet());
            grew = jobs.addAll(all.stream()
                    .filter(record -> processes.contains(process(record)))
                    .map(record -> record.header().jobId())
                    .toList());
        }
        Map<Long, SortedMap<Integer, TraceRecord>> run = new LinkedHashMap<>();
        all.stream()
                .filter(record -> jobs.contains(record.header().jobId()))
                .forEach(record -> run.computeIfAbsent(record.header().jobId(), _ -> new TreeMap<>())
                        .put(record.header().rank(), record));
        long earlier = all.stream()
                .filter(record -> !jobs.contains(record.header().jobId()))
                .count();
        if (earlier > 0) {
            remarks.accept("left out the records of earlier runs, " + earlier
                    + " in all; move them to another folder to merge them");
        }
        run.values().forEach(job -> nameMissing(job, remarks));
        return run.values().stream().map(job -> List.copyOf(job.values())).toList();
    }

    private static List<TraceRecord> open(Path folder, Consumer<String> remarks) throws IOException {
        if (!Files.isDirectory(folder)) {
            throw new IllegalArgumentException(folder + " is not a folder");
        }
        List<TraceRecord> records = new ArrayList<>();
        try (Stream<Path> files = Files.list(folder)) {
            for (Path file : files.filter(
                            each -> each.toString().endsWith(TraceFormat.SUFFIX) && Files.isRegularFile(each))
                    .sorted()
                    .toList()) {
                try {
                    records.add(TraceRecord.open(file));
                } catch (IOException e) {
                    remarks.accept("left out " + file + ": " + Failures.reason(e));
                }
            }
        }
        records.sort(Comparator.comparingLong(record -> record.header().startedMillis()));
        return records;
    }

    private static void nameMissing(SortedMap<Integer, TraceRecord> job, Consumer<String> remarks) {
        BitSet missing = new BitSet();
        missing.set(0, job.firstEntry().getValue().header().size());
        job.keySet().forEach(missing::clear);
        if (!missing.isEmpty()) {
            remarks.accept(
                    "there is no record of " + Wording.ranks(missing) + "; if there are other hosts, copy theirs here");
        }
    }

    private static String process(TraceRecord record) {
        return record.header().host() + " " + record.header().process();
    }
}
