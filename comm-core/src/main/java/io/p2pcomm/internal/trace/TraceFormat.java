package io.p2pcomm.internal.trace;

/**
 * The layout of a rank's record, which docs/troubleshooting.md describes too. Users keep these files, so every version has to
 * stay readable. Numbers are big-endian, and a slot is seven longs and their checksum.
 *
 * <pre>
 * slot 0          magic, version, 0...
 * slot 1          the state, which is written again and again: entries written, entries dropped, clock offset, whether closed
 * up to 8 KiB     a {@link TraceHeader}: length, CRC-32, bytes
 * from there      a ring of slots, one for each {@link TraceEntry}
 * </pre>
 */
public final class TraceFormat {
    public static final String SUFFIX = ".p2ptrace";

    /** The most entries that a record holds, 128 MiB of them. Later ones overwrite the oldest. */
    public static final int CAPACITY = 1 << 21;

    /** "P2PTRACE" */
    static final long MAGIC = 0x5032505452414345L;

    static final long VERSION = 1;
    static final int SLOT_WORDS = 8;
    static final int SLOT_BYTES = SLOT_WORDS * Long.BYTES;
    static final int STATE_AT = SLOT_BYTES;
    static final int HEADER_AT = 2 * SLOT_BYTES;
    static final int ENTRIES_AT = 8192;

    private TraceFormat() {}

    /** Of the slot's first seven words and the entry's number, by which one from another lap of the ring is told; -1 for the state. */
    static long checksum(long[] words, int at, long number) {
        long sum = MAGIC + number;
        for (int i = 0; i < SLOT_WORDS - 1; i++) {
            sum = Long.rotateLeft((sum ^ words[at + i]) * 0x9E3779B97F4A7C15L, 29);
        }
        return sum;
    }
}
