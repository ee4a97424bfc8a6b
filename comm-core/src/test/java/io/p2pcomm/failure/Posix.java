package io.p2pcomm.failure;

import static java.lang.foreign.ValueLayout.ADDRESS;
import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import java.io.File;
import java.lang.foreign.Arena;
import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.Linker;
import java.lang.foreign.MemorySegment;

/** The faults that Java has no call for. */
final class Posix {
    static final int SIGKILL = 9;
    static final int SIGCONT = 18;
    static final int SIGSTOP = 19;
    static final long UNLIMITED = -1;
    private static final long EPERM = 1;
    private static final long ENOSYS = 38;
    private static final int RLIMIT_FSIZE = 1;
    private static final int RLIMIT_NOFILE = 7;
    private static final long PR_SET_NO_NEW_PRIVS = 38;
    private static final long SYS_SECCOMP = 317;
    private static final long SET_FILTER = 1;
    private static final long ON_ALL_THREADS = 1;

    private Posix() {}

    static void signal(long pid, int signal) {
        call("kill", FunctionDescriptor.of(JAVA_INT, JAVA_INT, JAVA_INT), (int) pid, signal);
    }

    /** Signals this process through the calling thread, which therefore gets no further. */
    static void raise(int signal) {
        call("raise", FunctionDescriptor.of(JAVA_INT, JAVA_INT), signal);
    }

    /** As {@code ulimit -S -f}, which also bounds the nameless file behind shared memory. */
    static void limitFileSize(long bytes) {
        limit(RLIMIT_FSIZE, bytes);
    }

    /** As {@code ulimit -S -n}, with room for this many beyond those that are open. */
    static void limitFreeDescriptors(int free) {
        limit(RLIMIT_NOFILE, new File("/proc/self/fd").list().length + free);
    }

    private static void limit(int resource, long most) {
        FunctionDescriptor type = FunctionDescriptor.of(JAVA_INT, JAVA_INT, ADDRESS);
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment softAndHard = arena.allocate(JAVA_LONG, 2);
            call("getrlimit", type, resource, softAndHard);
            softAndHard.set(JAVA_LONG, 0, most == UNLIMITED ? softAndHard.getAtIndex(JAVA_LONG, 1) : most);
            call("setrlimit", type, resource, softAndHard);
        }
    }

    /** As a container's filter of system calls may: process_vm_readv fails with EPERM, for good. */
    static void forbidProcessReads() {
        failProcessReads(EPERM);
    }

    /** As a sandbox's kernel may: there is no such call as process_vm_readv. */
    static void removeProcessReads() {
        failProcessReads(ENOSYS);
    }

    private static void failProcessReads(long errno) {
        // BPF: load the call's number; if it is 310, return the error; else allow.
        long[] filter = {0x20, 310L << 32 | 1 << 24 | 0x15, (0x50000 | errno) << 32 | 0x06, 0x7fff0000L << 32 | 0x06};
        FunctionDescriptor type =
                FunctionDescriptor.of(JAVA_INT, JAVA_LONG, JAVA_LONG, JAVA_LONG, JAVA_LONG, JAVA_LONG);
        try (Arena arena = Arena.ofConfined()) {
            long instructions = arena.allocateFrom(JAVA_LONG, filter).address();
            long program =
                    arena.allocateFrom(JAVA_LONG, filter.length, instructions).address();
            call("prctl", type, PR_SET_NO_NEW_PRIVS, 1L, 0L, 0L, 0L);
            call("syscall", type, SYS_SECCOMP, SET_FILTER, ON_ALL_THREADS, program, 0L);
        }
    }

    private static void call(String name, FunctionDescriptor type, Object... arguments) {
        Linker linker = Linker.nativeLinker();
        Object result;
        try {
            result = linker.downcallHandle(linker.defaultLookup().findOrThrow(name), type)
                    .invokeWithArguments(arguments);
        } catch (Throwable thrown) {
            throw new IllegalStateException(thrown);
        }
        if (!result.equals(0)) {
            throw new IllegalStateException(name + " failed");
        }
    }
}
