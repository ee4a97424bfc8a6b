package io.p2pcomm.internal.os;

import static java.lang.foreign.ValueLayout.JAVA_INT;

import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.Linker;
import java.lang.foreign.MemorySegment;
import java.lang.invoke.MethodHandle;

/** Files, mappings and sockets on Linux, on x86-64 and aarch64. The two processors have the same flags and structures. */
public final class Linux {
    /** Why something is missing where {@link #isSupported} is false. */
    public static final String UNSUPPORTED = "it needs Linux on x86-64 or aarch64";

    private static final boolean IS_LINUX = "Linux".equals(System.getProperty("os.name"));
    private static final boolean IS_X86_64 = IS_LINUX && "amd64".equals(System.getProperty("os.arch"));
    private static final boolean IS_AARCH64 = IS_LINUX && "aarch64".equals(System.getProperty("os.arch"));

    private static final int X86_PAGE_BYTES = 4096;
    private static final int AT_FDCWD = -100;
    private static final int O_RDWR_CLOEXEC = 0x80002;
    private static final int MFD_CLOEXEC = 1;
    private static final int OWNER_ONLY = 0b110_000_000;
    private static final int SEEK_END = 2;
    private static final int PROT_READ_WRITE = 3;
    private static final int MAP_SHARED = 1;
    private static final int FALLOC_PUNCH_HOLE_KEEP_SIZE = 3;
    private static final int MADV_REMOVE = 9;
    private static final int SIOCOUTQ = 0x5411;

    private Linux() {}

    public static boolean isSupported() {
        return IS_X86_64 || IS_AARCH64;
    }

    /** Whether this is Linux on aarch64. */
    public static boolean isAarch64() {
        return IS_AARCH64;
    }

    /** The size of a page. A kernel for aarch64 may be built for pages of 4, 16 or 64 KiB. */
    public static int pageBytes() {
        return IS_AARCH64 ? Aarch64Page.BYTES : X86_PAGE_BYTES;
    }

    /** Rounds a length up to whole pages. */
    public static long wholePages(long bytes) {
        return Math.ceilDiv(bytes, pageBytes()) * pageBytes();
    }

    /** Creates a private file in memory, with no name that a kill could leave behind. */
    public static int createMemoryFile(String label) throws IOException {
        try (Arena arena = Arena.ofConfined()) {
            long name = arena.allocateFrom(label).address();
            int fd = (int) SystemCall.MEMFD_CREATE.call(name, MFD_CLOEXEC, 0, 0, 0, 0);
            SystemCall.FCHMOD.call(fd, OWNER_ONLY, 0, 0, 0, 0);
            return fd;
        }
    }

    public static int open(String path) throws IOException {
        try (Arena arena = Arena.ofConfined()) {
            long name = arena.allocateFrom(path).address();
            return (int) SystemCall.OPENAT.call("open " + path, AT_FDCWD, name, O_RDWR_CLOEXEC, 0, 0, 0);
        }
    }

    /** Commits pages of zeroes now, so that touching them can never be a SIGBUS. */
    public static void reserve(int fd, long offset, long bytes) throws IOException {
        // Under QEMU, discard reports success and leaves the old bytes in the file.
        SystemCall.FALLOCATE.call(fd, FALLOC_PUNCH_HOLE_KEEP_SIZE, offset, bytes, 0, 0);
        SystemCall.FALLOCATE.call(fd, 0, offset, bytes, 0, 0);
    }

    public static long size(int fd) throws IOException {
        return SystemCall.LSEEK.call(fd, 0, SEEK_END, 0, 0, 0);
    }

    /** How much of what was written to a TCP socket the other end has yet to acknowledge, whether sent or not. */
    public static int unacknowledgedBytes(int socket) throws IOException {
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment bytes = arena.allocate(JAVA_INT);
            SystemCall.IOCTL.call(socket, SIOCOUTQ, bytes.address(), 0, 0, 0);
            return bytes.get(JAVA_INT, 0);
        }
    }

    /** Maps part of a file. The offset has to be a whole number of pages. */
    public static long map(int fd, long offset, long bytes) throws IOException {
        return SystemCall.MMAP.call(0, bytes, PROT_READ_WRITE, MAP_SHARED, fd, offset);
    }

    /** Gives the pages behind a mapping back, in every process that maps them. */
    public static void discard(long address, long bytes) {
        release(SystemCall.MADVISE, address, bytes, MADV_REMOVE);
    }

    public static void unmap(long address, long bytes) {
        release(SystemCall.MUNMAP, address, bytes, 0);
    }

    public static void close(int fd) {
        release(SystemCall.CLOSE, fd, 0, 0);
    }

    private static void release(SystemCall call, long a, long b, long c) {
        try {
            call.call(a, b, c, 0, 0, 0);
        } catch (IOException e) {
            throw new IllegalStateException(e);
        }
    }

    /** Asked on first use, since it takes a downcall handle of its own. */
    private static final class Aarch64Page {
        static final int BYTES = ask();

        @SuppressWarnings("restricted")
        private static int ask() {
            Linker linker = Linker.nativeLinker();
            MethodHandle getpagesize = linker.downcallHandle(
                    linker.defaultLookup().findOrThrow("getpagesize"), FunctionDescriptor.of(JAVA_INT));
            try {
                return (int) getpagesize.invokeExact();
            } catch (Throwable t) {
                throw new IllegalStateException(t);
            }
        }
    }
}
