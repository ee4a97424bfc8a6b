package io.p2pcomm.internal.memory;

import io.p2pcomm.internal.os.FileMappings;

/**
 * Whether some memory is a mapped file. A file can be cut short at any time. Java then throws, but native code ends the JVM.
 *
 * <p>A view of a file looks like any other native memory, and only the kernel can tell them apart. Asking it is slow, so a caller's
 * memory counts as a file until it has been used enough to repay that, or other memory has. Threads may race here, at the cost of asking twice.
 */
final class Backing {
    static final Backing ORDINARY = new Backing(Answer.ORDINARY, 0, 0);
    static final Backing FILE = new Backing(Answer.FILE, 0, 0);

    /** Passing this much through Java's copies costs about as much as the question. */
    private static final long BYTES_BEFORE_ASKING = 16 << 20;

    /** A shorter use costs about as much as one of this length. */
    private static final long SHORTEST_USE_BYTES = 4096;

    private enum Answer {
        ORDINARY,
        FILE,
        UNKNOWN
    }

    private final long address;
    private final long bytes;
    private final long wrappedAt = FileMappings.now();
    private volatile Answer answer;
    private long usedBytes;

    private Backing(Answer answer, long address, long bytes) {
        this.answer = answer;
        this.address = address;
        this.bytes = bytes;
    }

    static Backing unknown(long address, long bytes) {
        return new Backing(Answer.UNKNOWN, address, bytes);
    }

    /** Comes before a use of this length. Once the answer is no, it stays so. */
    boolean mayBeFile(long length) {
        if (answer == Answer.UNKNOWN) {
            countUse(length);
        }
        return answer != Answer.ORDINARY;
    }

    private void countUse(long length) {
        usedBytes += Math.max(length, SHORTEST_USE_BYTES);
        FileMappings files = FileMappings.readSince(wrappedAt);
        if (files == null && usedBytes >= BYTES_BEFORE_ASKING) {
            files = FileMappings.read();
        }
        if (files != null) {
            learn(files.overlap(address, bytes) ? Answer.FILE : Answer.ORDINARY);
        }
    }

    /** The first answer stands, since a second may be a failure to ask. */
    private synchronized void learn(Answer found) {
        if (answer == Answer.UNKNOWN) {
            answer = found;
        }
    }
}
