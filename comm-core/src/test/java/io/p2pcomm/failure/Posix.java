package io.p2pcomm.failure;

import static java.lang.foreign.ValueLayout.ADDRESS;
import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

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
    private static final int RLIMIT_FSIZE = 1;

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
        FunctionDescriptor type = FunctionDescriptor.of(JAVA_INT, JAVA_INT, ADDRESS);
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment softAndHard = arena.allocate(JAVA_LONG, 2);
            call("getrlimit", type, RLIMIT_FSIZE, softAndHard);
            softAndHard.set(JAVA_LONG, 0, bytes == UNLIMITED ? softAndHard.getAtIndex(JAVA_LONG, 1) : bytes);
            call("setrlimit", type, RLIMIT_FSIZE, softAndHard);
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
