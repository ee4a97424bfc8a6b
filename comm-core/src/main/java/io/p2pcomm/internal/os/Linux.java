package io.p2pcomm.internal.os;

import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.Linker;
import java.lang.foreign.MemorySegment;
import java.lang.invoke.MethodHandle;

/** Files and mappings on Linux x86-64. All go through {@code syscall}, as each further handle slows start-up. */
public final class Linux {
    public static final int PAGE_BYTES = 4096;

    private static final int SYS_OPEN = 2;
    private static final int SYS_CLOSE = 3;
    private static final int SYS_LSEEK = 8;
    private static final int SYS_MMAP = 9;
    private static final int SYS_MUNMAP = 11;
    private static final int SYS_MADVISE = 28;
    private static final int SYS_FCHMOD = 91;
    private static final int SYS_FALLOCATE = 285;
    private static final int SYS_MEMFD_CREATE = 319;

    private static final int O_RDWR_CLOEXEC = 0x80002;
    private static final int MFD_CLOEXEC = 1;
    private static final int OWNER_ONLY = 0b110_000_000;
    private static final int SEEK_END = 2;
    private static final int PROT_READ_WRITE = 3;
    private static final int MAP_SHARED = 1;
    private static final int MADV_REMOVE = 9;
    private static final int EINTR = 4;

    private Linux() {}

    public static boolean isSupported() {
        return "Linux".equals(System.getProperty("os.name")) && "amd64".equals(System.getProperty("os.arch"));
    }

    /** Creates a private file in memory, with no name that a kill could leave behind. */
    public static int createMemoryFile(String label) throws IOException {
        try (Arena arena = Arena.ofConfined()) {
            long name = arena.allocateFrom(label).address();
            int fd = (int) call("memfd_create", SYS_MEMFD_CREATE, name, MFD_CLOEXEC, 0, 0, 0, 0);
            call("fchmod", SYS_FCHMOD, fd, OWNER_ONLY, 0, 0, 0, 0);
            return fd;
        }
    }

    public static int open(String path) throws IOException {
        try (Arena arena = Arena.ofConfined()) {
            return (int) call("open " + path, SYS_OPEN, arena.allocateFrom(path).address(), O_RDWR_CLOEXEC, 0, 0, 0, 0);
        }
    }

    /** Commits the pages now, so that touching them can never be a SIGBUS. */
    public static void reserve(int fd, long offset, long bytes) throws IOException {
        call("fallocate", SYS_FALLOCATE, fd, 0, offset, bytes, 0, 0);
    }

    public static long size(int fd) throws IOException {
        return call("lseek", SYS_LSEEK, fd, 0, SEEK_END, 0, 0, 0);
    }

    public static long map(int fd, long offset, long bytes) throws IOException {
        return call("mmap", SYS_MMAP, 0, bytes, PROT_READ_WRITE, MAP_SHARED, fd, offset);
    }

    /** Gives the pages behind a mapping back, in every process that maps them. */
    public static void discard(long address, long bytes) {
        release("madvise", SYS_MADVISE, address, bytes, MADV_REMOVE);
    }

    public static void unmap(long address, long bytes) {
        release("munmap", SYS_MUNMAP, address, bytes, 0);
    }

    public static void close(int fd) {
        release("close", SYS_CLOSE, fd, 0, 0);
    }

    private static void release(String name, int number, long a, long b, long c) {
        try {
            call(name, number, a, b, c, 0, 0, 0);
        } catch (IOException e) {
            throw new IllegalStateException(e);
        }
    }

    static long call(String name, int number, long a, long b, long c, long d, long e, long f) throws IOException {
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment errno = arena.allocate(Linker.Option.captureStateLayout());
            while (true) {
                long result = Syscall.invoke(errno, number, a, b, c, d, e, f);
                if (result != -1) {
                    return result;
                }
                if (errno.get(JAVA_INT, 0) != EINTR) {
                    throw new IOException(name + ": " + explain(errno.get(JAVA_INT, 0)));
                }
            }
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
    static final class Syscall {
        @SuppressWarnings("restricted")
        private static final MethodHandle HANDLE = Linker.nativeLinker()
                .downcallHandle(
                        Linker.nativeLinker().defaultLookup().findOrThrow("syscall"),
                        FunctionDescriptor.of(
                                JAVA_LONG, JAVA_LONG, JAVA_LONG, JAVA_LONG, JAVA_LONG, JAVA_LONG, JAVA_LONG, JAVA_LONG),
                        Linker.Option.firstVariadicArg(1),
                        Linker.Option.captureCallState("errno"));

        static long invoke(MemorySegment errno, long number, long a, long b, long c, long d, long e, long f) {
            try {
                return (long) HANDLE.invokeExact(errno, number, a, b, c, d, e, f);
            } catch (Throwable t) {
                throw new IllegalStateException(t);
            }
        }
    }
}
