package io.p2pcomm.internal.os;

import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.Linker;
import java.lang.foreign.MemorySegment;
import java.lang.invoke.MethodHandle;
import java.util.Locale;

/**
 * The system calls of Linux that the library makes, each with its number on x86-64 and on aarch64. All go through libc's
 * {@code syscall}, because every further downcall handle slows start-up.
 */
enum SystemCall {
    BIND(49, 200),
    CLOSE(3, 57),
    FALLOCATE(285, 47),
    FCHMOD(91, 52),
    IOCTL(16, 29),
    LSEEK(8, 62),
    MADVISE(28, 233),
    MEMFD_CREATE(319, 279),
    MMAP(9, 222),
    MUNMAP(11, 215),
    OPENAT(257, 56),
    PROCESS_VM_READV(310, 270),
    RECVMSG(47, 212),
    SENDMSG(46, 211),
    SOCKET(41, 198);

    private static final int EINTR = 4;

    private final long number;

    SystemCall(int onX86, int onAarch64) {
        this.number = Linux.isAarch64() ? onAarch64 : onX86;
    }

    /** Makes the call, again if a signal interrupts it, and returns its result. */
    long call(long a, long b, long c, long d, long e, long f) throws IOException {
        return call(name().toLowerCase(Locale.ROOT), a, b, c, d, e, f);
    }

    /** The message of a failure begins with {@code action}. */
    long call(String action, long a, long b, long c, long d, long e, long f) throws IOException {
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment errno = arena.allocate(Linker.Option.captureStateLayout());
            while (true) {
                long result = attempt(errno, a, b, c, d, e, f);
                if (result != -1) {
                    return result;
                }
                if (errno.get(JAVA_INT, 0) != EINTR) {
                    throw new IOException(action + ": " + explain(errno.get(JAVA_INT, 0)));
                }
            }
        }
    }

    /** Makes the call once. If it fails, the result is -1 and {@code errno} has the cause. */
    long attempt(MemorySegment errno, long a, long b, long c, long d, long e, long f) {
        try {
            return (long) LinkedCall.SYSCALL.invokeExact(errno, number, a, b, c, d, e, f);
        } catch (Throwable t) {
            throw new IllegalStateException(t);
        }
    }

    private static String explain(int errno) {
        return switch (errno) {
            case 1, 13 -> "permission denied";
            case 2 -> "no such file";
            case 12, 28 -> "out of memory";
            case 23, 24 -> "too many open files";
            case 27 -> "past the limit on file size (ulimit -f)";
            default -> "errno " + errno;
        };
    }

    /** Linked on first use, so that other systems never try. */
    private static final class LinkedCall {
        @SuppressWarnings("restricted")
        static final MethodHandle SYSCALL = Linker.nativeLinker()
                .downcallHandle(
                        Linker.nativeLinker().defaultLookup().findOrThrow("syscall"),
                        FunctionDescriptor.of(
                                JAVA_LONG, JAVA_LONG, JAVA_LONG, JAVA_LONG, JAVA_LONG, JAVA_LONG, JAVA_LONG, JAVA_LONG),
                        Linker.Option.firstVariadicArg(1),
                        Linker.Option.captureCallState("errno"));
    }
}
