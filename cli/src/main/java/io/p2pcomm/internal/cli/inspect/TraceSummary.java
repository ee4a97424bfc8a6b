package io.p2pcomm.internal.cli.inspect;

import io.p2pcomm.internal.text.Text;
import io.p2pcomm.internal.trace.TraceEntry;
import io.p2pcomm.internal.trace.TraceRecord;
import java.io.PrintStream;
import java.util.Comparator;
import java.util.HashMap;
import java.util.Locale;
import java.util.Map;
import java.util.TreeMap;

/** Adds up a run's entries by operation and size, and its waits by the rank that they were for. */
final class TraceSummary {
    /** Past so many rows, further sizes are rounded up to a power of two. */
    private static final int EXACT_ROWS = 64;

    private record Row(String operation, long bytes, boolean rounded) {}

    private static final class Sums {
        long calls;
        long bytes;
        long nanos;
        long waited;
    }

    private final Map<Row, Sums> rows = new HashMap<>();

    /** By the name of the rank that was waited for, the longest that any one rank waited for it in all. */
    private final Map<String, Long> waitedFor = new TreeMap<>();

    private final Map<Integer, Long> thisRanksWaits = new HashMap<>();
    private long waitsCountedUntil = Long.MIN_VALUE;
    private long pauses;
    private long longestPause;

    void add(TraceRecord record, TraceEntry entry, Arrivals.Wait wait) {
        long nanos = entry.end() - entry.start();
        if (entry.kind() == TraceEntry.Activity.PAUSE) {
            pauses++;
            longestPause = Math.max(longestPause, nanos);
            return;
        }
        String operation = record.header().operations().get(entry.operation()) + (entry.failed() ? " (failed)" : "");
        Row row = new Row(operation, entry.bytes(), false);
        if (rows.size() >= EXACT_ROWS && !rows.containsKey(row)) {
            row = new Row(operation, entry.bytes() <= 1 ? 1 : Long.highestOneBit(entry.bytes() - 1) << 1, true);
        }
        Sums sums = rows.computeIfAbsent(row, _ -> new Sums());
        sums.calls++;
        sums.bytes += entry.failed() ? 0 : entry.bytes();
        sums.nanos += nanos;
        sums.waited += wait.nanos();
        // Calls that are in flight together wait together, which counts once.
        long from = Math.max(entry.start(), waitsCountedUntil);
        long until = entry.start() + wait.nanos();
        if (wait.rank() >= 0 && until > from) {
            thisRanksWaits.merge(wait.rank(), until - from, Long::sum);
            waitsCountedUntil = until;
        }
    }

    /** Follows a rank's last entry. The suffix tells its job from the run's others. */
    void endRank(String suffix) {
        thisRanksWaits.forEach((rank, nanos) -> waitedFor.merge("rank " + rank + suffix, nanos, Math::max));
        thisRanksWaits.clear();
        waitsCountedUntil = Long.MIN_VALUE;
    }

    void print(PrintStream out) {
        String layout = "%-22s %12s %10s %10s %10s %10s %8s";
        out.println(
                String.format(Locale.ROOT, layout, "operation", "bytes", "calls", "time", "waiting", "mean", "GB/s"));
        Comparator<Row> order = Comparator.comparing(Row::operation)
                .thenComparingLong(Row::bytes)
                .thenComparing(Row::rounded);
        rows.entrySet().stream().sorted(Map.Entry.comparingByKey(order)).forEach(entry -> {
            Row row = entry.getKey();
            Sums sums = entry.getValue();
            out.println(String.format(
                    Locale.ROOT,
                    layout,
                    Text.printable(row.operation),
                    (row.rounded ? "<=" : "") + row.bytes,
                    sums.calls,
                    Wording.time(sums.nanos),
                    Wording.time(sums.waited),
                    Wording.time(sums.nanos / sums.calls),
                    sums.nanos == sums.waited
                            ? "-"
                            : String.format(Locale.ROOT, "%.2f", (double) sums.bytes / (sums.nanos - sums.waited))));
        });
        out.println("calls and times are sums over all ranks; GB/s leaves the waiting out");
        if (pauses > 0) {
            out.println("collector pauses: " + pauses + ", the longest of " + Wording.time(longestPause));
        }
        out.println(waitedFor.entrySet().stream()
                .max(Map.Entry.comparingByValue())
                .map(most -> most.getKey() + " was waited for most: " + Wording.time(most.getValue()))
                .orElse("no rank was waited for"));
    }
}
