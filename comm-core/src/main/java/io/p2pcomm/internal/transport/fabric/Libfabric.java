package io.p2pcomm.internal.transport.fabric;

import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static java.util.Map.entry;

import io.p2pcomm.CommException;
import io.p2pcomm.internal.memory.Memory;
import io.p2pcomm.internal.memory.Words;
import java.lang.foreign.Arena;
import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.Linker;
import java.lang.foreign.MemoryLayout;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.SymbolLookup;
import java.lang.invoke.MethodHandle;
import java.util.Arrays;
import java.util.Collections;
import java.util.Map;
import java.util.function.LongSupplier;

/** Loads the system's libfabric without letting it disturb the JVM, and calls into it. Linux only. */
@SuppressWarnings("restricted")
final class Libfabric {
    /** The oldest version that we support, and the one whose behaviour we ask for. */
    static final int VERSION = 1 << 16 | 17;

    private static final String FILE = "libfabric.so.1";
    private static final int MOST_ARGUMENTS = 9;

    /** Every argument is an integer or a pointer, and a function ignores those beyond its own. So one handle serves. */
    private static final MethodHandle CALL = Linker.nativeLinker()
            .downcallHandle(FunctionDescriptor.of(
                    JAVA_LONG, Collections.nCopies(MOST_ARGUMENTS, JAVA_LONG).toArray(MemoryLayout[]::new)));

    /** What the library reads as it starts. Each is set unless the user has set it. */
    private static final Map<String, String> VARIABLES = Map.ofEntries(
            // A library that Debian's build links would take over SIGSEGV, which the JVM raises as a matter of course.
            entry("IPATH_NO_BACKTRACE", "1"),
            // So would the provider that EFA uses within a host.
            entry("FI_EFA_ENABLE_SHM_TRANSFER", "0"),
            // The cache of registrations would hook the allocator, and keep memory exposed after its transfer.
            entry("FI_MR_CACHE_MONITOR", "disabled"),
            // As verbs closes a connection, it would crash on a message that had just come, or come in part.
            entry("FI_OFI_RXM_USE_SRX", "1"),
            entry("FI_OFI_RXM_SAR_LIMIT", "0"),
            // In 1.17, tcp would fetch long messages under keys that count from zero, and crash if closed meanwhile.
            entry("FI_OFI_RXM_ENABLE_PASSTHRU", "1"),
            // Later, tcp would buffer a payload that comes just before its receive, and whatever a stranger sends.
            entry("FI_TCP_MAX_SAVED", "0"));

    private static final int SIGNALS = 32;
    private static final int SIG_IGN = 1;
    static final int RLIMIT_MEMLOCK = 8;

    private final SymbolLookup library;

    /** Throws a {@link CommException} if the library is missing or too old. It is never unloaded. */
    Libfabric() {
        SymbolLookup[] loaded = new SymbolLookup[1];
        keepingSignals(() -> {
            try (Arena arena = Arena.ofConfined()) {
                VARIABLES.forEach((name, value) -> call(
                        libc("setenv"),
                        arena.allocateFrom(name).address(),
                        arena.allocateFrom(value).address(),
                        0));
                loaded[0] = SymbolLookup.libraryLookup(FILE, Arena.global());
                return 0;
            } catch (IllegalArgumentException e) {
                throw new CommException(
                        FILE + " cannot be loaded; install it, or add its folder to LD_LIBRARY_PATH", e);
            }
        });
        library = loaded[0];
        int version = (int) call("fi_version");
        if (version < VERSION) {
            throw new CommException("libfabric is version " + (version >> 16) + "." + (version & 0xffff)
                    + ", and 1.17 or later is needed");
        }
    }

    /** Runs a step in which a provider may start up, and then puts back each signal handler that it has replaced. */
    static synchronized long keepingSignals(LongSupplier step) {
        long sigaction = libc("sigaction");
        try (Arena arena = Arena.ofConfined()) {
            long actions = arena.allocate(SIGNALS * Abi.ROOM_BYTES, Long.BYTES).address();
            for (int signal = 1; signal < SIGNALS; signal++) {
                call(sigaction, signal, 0, actions + (long) signal * Abi.ROOM_BYTES);
            }
            try {
                return step.getAsLong();
            } finally {
                for (int signal = 1; signal < SIGNALS; signal++) {
                    long before = actions + (long) signal * Abi.ROOM_BYTES;
                    call(sigaction, signal, 0, actions);
                    if (Words.get(before) > SIG_IGN && Words.get(before) != Words.get(actions)) {
                        call(sigaction, signal, before, 0);
                    }
                }
            }
        }
    }

    /** Calls one of the few functions that the library exports. */
    long call(String function, long... arguments) {
        return call(library.findOrThrow(function).address(), arguments);
    }

    static long call(long function, long... arguments) {
        long[] all = Arrays.copyOf(arguments, MOST_ARGUMENTS);
        return call(function, all[0], all[1], all[2], all[3], all[4], all[5], all[6], all[7], all[8]);
    }

    /** Allocates nothing, unlike the shorter form. */
    static long call(long function, long a, long b, long c, long d, long e, long f, long g, long h, long i) {
        try {
            return (long) CALL.invokeExact(MemorySegment.ofAddress(function), a, b, c, d, e, f, g, h, i);
        } catch (RuntimeException | Error thrown) {
            throw thrown;
        } catch (Throwable impossible) {
            throw new IllegalStateException(impossible);
        }
    }

    static String text(long address) {
        return address == 0 ? "" : Memory.NATIVE.getString(address);
    }

    /** Words an error's number, of either sign. */
    String explain(long error) {
        return text(call("fi_strerror", Math.abs(error)));
    }

    /** Names the limit on locked memory, if there is one. Providers report reaching it in many ways. */
    static String lockLimit() {
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment limits = arena.allocate(JAVA_LONG, 2);
            call(libc("getrlimit"), RLIMIT_MEMLOCK, limits.address());
            long bytes = limits.get(JAVA_LONG, 0);
            return bytes < 0 ? "" : "; RDMA locks memory, and ulimit -l allows only " + (bytes >> 10) + " KiB";
        }
    }

    static long libc(String function) {
        return Linker.nativeLinker().defaultLookup().findOrThrow(function).address();
    }
}
