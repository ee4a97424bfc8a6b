package io.p2pcomm.internal.os;

import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;

/** Reads another process's memory by {@code process_vm_readv}, where the system allows that. For one thread at a time. */
public final class ProcessMemory {
    private static final int EFAULT = 14;
    private static final int IOVEC_BYTES = 16;
    private static final int ALIASING_BYTES = 16;

    private final long pid;

    /** The local range, the remote range, and errno. */
    private final MemorySegment arguments = Arena.ofAuto().allocate(JAVA_LONG, 5);

    private final MemorySegment errno = arguments.asSlice(2 * IOVEC_BYTES);
    private boolean refused;

    public ProcessMemory(long pid) {
        this.pid = pid;
    }

    /** Whether a read has failed for a reason that will last, such as a lack of ptrace permission. */
    public boolean isRefused() {
        return refused;
    }

    /**
     * Whether a read would crawl. The kernel copies by {@code rep movsb}, which on AMD Zen takes six times as long if the
     * target lies a few bytes further into its page than the source.
     */
    public static boolean isSlowBetween(long remoteAddress, long localAddress) {
        int ahead = Math.floorMod(localAddress - remoteAddress, Linux.pageBytes());
        return !Linux.isAarch64() && ahead > 0 && ahead < ALIASING_BYTES;
    }

    /** Returns whether all the bytes were copied. */
    public boolean read(long remoteAddress, long localAddress, long bytes) {
        arguments.setAtIndex(JAVA_LONG, 0, localAddress);
        arguments.setAtIndex(JAVA_LONG, 1, bytes);
        arguments.setAtIndex(JAVA_LONG, 2, remoteAddress);
        arguments.setAtIndex(JAVA_LONG, 3, bytes);
        long local = arguments.address();
        long copied = SystemCall.PROCESS_VM_READV.attempt(errno, pid, local, 1, local + IOVEC_BYTES, 1, 0);
        refused |= copied == -1 && errno.get(JAVA_INT, 0) != EFAULT;
        return copied == bytes;
    }
}
