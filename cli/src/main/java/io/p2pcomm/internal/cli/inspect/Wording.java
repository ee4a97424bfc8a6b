package io.p2pcomm.internal.cli.inspect;

import java.util.ArrayList;
import java.util.BitSet;
import java.util.List;
import java.util.Locale;

/** Ranks and times, as a terminal should show them. */
final class Wording {
    private static final int MAX_RUNS = 8;

    private Wording() {}

    /** Such as {@code ranks 0, 1, 3-127}. It stays short whatever the ranks. */
    static String ranks(BitSet ranks) {
        List<String> runs = new ArrayList<>();
        int first = ranks.nextSetBit(0);
        while (first >= 0) {
            int last = ranks.nextClearBit(first) - 1;
            boolean longRun = last - first >= 2;
            runs.add(longRun ? first + "-" + last : String.valueOf(first));
            first = ranks.nextSetBit((longRun ? last : first) + 1);
        }
        String list = runs.size() <= MAX_RUNS
                ? String.join(", ", runs)
                : String.join(", ", runs.subList(0, MAX_RUNS / 2)) + ", ... (" + ranks.cardinality() + " in all)";
        return (ranks.cardinality() == 1 ? "rank " : "ranks ") + list;
    }

    static String time(long nanos) {
        if (nanos >= 10e9) {
            return Math.round(nanos / 1e9) + " s";
        }
        return nanos >= 1e8
                ? String.format(Locale.ROOT, "%.1f s", nanos / 1e9)
                : nanos >= 1e6
                        ? String.format(Locale.ROOT, "%.1f ms", nanos / 1e6)
                        : String.format(Locale.ROOT, "%.1f us", nanos / 1e3);
    }

    static String millis(long millis) {
        return time(millis * 1_000_000);
    }
}
