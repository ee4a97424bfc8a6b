package io.p2pcomm.internal.trace;

/**
 * One operation, or one pause of the garbage collector. Times are the rank's {@link System#nanoTime}, and ranks the job's.
 *
 * @param group the same on all members, and 0 for the whole job
 * @param sequence its number among the group's collectives, or among the rank's messages in that group
 * @param details see {@link #details(Activity, int, int, int, boolean)}
 */
public record TraceEntry(long start, long end, long group, long sequence, long bytes, long waitedNanos, long details) {
    /** The order is stored. */
    public enum Activity {
        COLLECTIVE,
        MESSAGE,
        PAUSE
    }

    /**
     * Packs the small fields, from the lowest bits up: 16 each for the three numbers plus one, 8 for the kind, and the flag.
     *
     * @param operation an index into the header's names, like {@code algorithm}, or -1
     * @param waitedFor the rank that it waited for longest, or -1
     */
    @SuppressWarnings("EnumOrdinal")
    public static long details(Activity kind, int operation, int algorithm, int waitedFor, boolean failed) {
        return (operation + 1L)
                | (algorithm + 1L) << 16
                | (waitedFor + 1L) << 32
                | (long) kind.ordinal() << 48
                | (failed ? 1L << 56 : 0);
    }

    public int operation() {
        return (char) details - 1;
    }

    public int algorithm() {
        return (char) (details >>> 16) - 1;
    }

    public int waitedFor() {
        return (char) (details >>> 32) - 1;
    }

    public Activity kind() {
        return Activity.values()[(int) (details >>> 48) & 0xff];
    }

    public boolean failed() {
        return (details & 1L << 56) != 0;
    }

    boolean fits(TraceHeader header) {
        return (details >>> 48 & 0xff) < Activity.values().length
                && (kind() == Activity.PAUSE || operation() >= 0)
                && operation() < header.operations().size()
                && algorithm() < header.algorithms().size()
                && waitedFor() < header.size()
                && end - start >= 0;
    }
}
