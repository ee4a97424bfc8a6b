package io.p2pcomm.internal.cli.inspect;

import io.p2pcomm.internal.trace.TraceEntry;
import io.p2pcomm.internal.trace.TraceRecord;
import java.util.HashMap;
import java.util.Map;

/**
 * For each collective of a job, the last rank to begin it. A rank itself knows only the neighbour that it waited for, which
 * may have been waiting too. It takes ten bytes for a collective, whatever the number of ranks.
 */
final class Arrivals {
    private static final int PAGE = 64;

    /** How long from its start a call stood still, and the rank that it waited for, or -1. */
    record Wait(long nanos, int rank) {}

    private record Key(long group, long page) {}

    private static final class Page {
        final long[] latest = new long[PAGE];
        final char[] ranks = new char[PAGE];
    }

    private final Map<Key, Page> pages = new HashMap<>();

    void add(TraceRecord record, TraceEntry entry) {
        if (entry.kind() == TraceEntry.Activity.COLLECTIVE) {
            Page page = pages.computeIfAbsent(keyOf(entry), _ -> new Page());
            int slot = Math.floorMod(entry.sequence(), PAGE);
            long start = entry.start() + record.clockOffset();
            if (start > page.latest[slot]) {
                page.latest[slot] = start;
                page.ranks[slot] = (char) record.header().rank();
            }
        }
    }

    /** Goes by the rank's own account for a receive, a call that failed, and a call that did without the last rank. */
    Wait waitOf(TraceRecord record, TraceEntry entry) {
        long length = entry.end() - entry.start();
        if (entry.kind() == TraceEntry.Activity.MESSAGE
                && record.header().operations().get(entry.operation()).startsWith("send")) {
            // A sender that has lent its memory cannot tell the wait for its peer from the peer's copying.
            return new Wait(0, -1);
        }
        Page page = entry.kind() == TraceEntry.Activity.COLLECTIVE && !entry.failed() ? pages.get(keyOf(entry)) : null;
        if (page != null) {
            int slot = Math.floorMod(entry.sequence(), PAGE);
            long late = page.latest[slot] - entry.start() - record.clockOffset();
            if (late <= length) {
                return late > 0 ? new Wait(late, page.ranks[slot]) : new Wait(0, -1);
            }
        }
        return new Wait(Math.clamp(entry.waitedNanos(), 0, length), entry.waitedFor());
    }

    private static Key keyOf(TraceEntry entry) {
        return new Key(entry.group(), Math.floorDiv(entry.sequence(), PAGE));
    }
}
