package io.p2pcomm.internal.memory;

import static java.lang.foreign.ValueLayout.ADDRESS;
import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import io.p2pcomm.DataType;
import io.p2pcomm.internal.os.BundledLibrary;
import io.p2pcomm.internal.os.Linux;
import java.io.IOException;
import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.Linker;
import java.lang.foreign.MemorySegment;
import java.lang.invoke.MethodHandle;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/**
 * The C library in {@code src/main/c}, at one level of vector instructions; or its absence. Immutable. Nothing here checks
 * offsets, which are in bytes like the lengths.
 */
@SuppressWarnings("EnumOrdinal") // loops.h numbers the types alike.
public final class NativeLoops {
    private static final List<String> LEVELS =
            Linux.isAarch64() ? List.of("Neon") : List.of("plain C", "AVX2", "AVX-512");
    private static final int ABSENT = -1;

    // The jobs of loops.h.
    private static final int DIVIDE = 16;
    private static final int MOVE_STRING = 17;
    private static final int STREAM = 18;
    private static final int FIND_LEVEL = 19;

    /** The collector waits for a call to end, so none gets more than this. */
    private static final long CALL_BYTES = 256 << 10;

    private final int level;
    private final String description;

    private NativeLoops(int level, String description) {
        this.level = level;
        this.description = description;
    }

    /** Leaves all to Java. */
    public static NativeLoops absent(String why) {
        return new NativeLoops(ABSENT, why);
    }

    /** The best level that this processor has, or {@link #absent} if the library cannot be loaded. */
    public static NativeLoops best() {
        return Linked.HANDLE == null ? absent(Linked.FAILURE) : levels().getLast();
    }

    /** Every level that runs here, the best last. */
    public static List<NativeLoops> levels() {
        List<NativeLoops> levels = new ArrayList<>();
        int best =
                Linked.HANDLE == null ? ABSENT : call(Memory.EMPTY, 0, Memory.EMPTY, 0, Memory.EMPTY, 0, 0, FIND_LEVEL);
        for (int level = 0; level <= best; level++) {
            levels.add(new NativeLoops(level, LEVELS.get(level)));
        }
        return levels;
    }

    public boolean isPresent() {
        return level != ABSENT;
    }

    /** The level's name, or why the library is absent. */
    @Override
    public String toString() {
        return description;
    }

    /** Whether C may touch this many bytes of some host memory. A fault there would end the JVM, where Java throws. */
    public boolean reaches(Memory memory, long bytes) {
        return level != ABSENT && !memory.mayBeFile(bytes);
    }

    /** Copies memory that it {@link #reaches}, with any store but a plain one. The runs do not overlap. */
    void copy(Store store, Memory from, long fromAt, Memory to, long toAt, long bytes) {
        run(store == Store.STREAMING ? STREAM : MOVE_STRING, from, fromAt, from, fromAt, to, toAt, bytes);
    }

    /** Applies the built-in operator with this ordinal to memory that it {@link #reaches}. */
    public void reduce(
            int operator,
            int halvings,
            DataType type,
            Memory left,
            long leftAt,
            Memory right,
            long rightAt,
            Memory into,
            long intoAt,
            long bytes) {
        run(operator | type.ordinal() << 8 | (long) halvings << 32, left, leftAt, right, rightAt, into, intoAt, bytes);
    }

    /** Divides floating-point values that it {@link #reaches}, in place. */
    public void divide(DataType type, Memory values, long at, long bytes, float divisor) {
        long bits = Float.floatToRawIntBits(divisor);
        run(DIVIDE | type.ordinal() << 8 | bits << 32, values, at, values, at, values, at, bytes);
    }

    private void run(
            long job, Memory left, long leftAt, Memory right, long rightAt, Memory into, long intoAt, long bytes) {
        long task = job | (long) level << 16;
        for (long done = 0; done < bytes; done += CALL_BYTES) {
            long length = Math.min(CALL_BYTES, bytes - done);
            call(left, leftAt + done, right, rightAt + done, into, intoAt + done, length, task);
        }
    }

    private static int call(
            Memory left, long leftAt, Memory right, long rightAt, Memory into, long intoAt, long bytes, long task) {
        try {
            return (int) Objects.requireNonNull(Linked.HANDLE)
                    .invokeExact(
                            base(left),
                            offset(left, leftAt),
                            base(right),
                            offset(right, rightAt),
                            base(into),
                            offset(into, intoAt),
                            bytes,
                            task);
        } catch (RuntimeException | Error unchecked) {
            throw unchecked;
        } catch (Throwable impossible) {
            throw new AssertionError(impossible);
        }
    }

    private static MemorySegment base(Memory memory) {
        MemorySegment array = memory.array();
        return array == null ? MemorySegment.NULL : array;
    }

    private static long offset(Memory memory, long at) {
        return memory.array() == null ? memory.address() + at : at;
    }

    /** Linked on first use, so that a job which turns the library off never loads it. */
    private static final class Linked {
        static final @Nullable MethodHandle HANDLE;
        static final String FAILURE;

        static {
            MethodHandle handle = null;
            String failure = "";
            try {
                handle = link();
            } catch (IOException e) {
                failure = String.valueOf(e.getMessage());
            }
            HANDLE = handle;
            FAILURE = failure;
        }

        @SuppressWarnings("restricted")
        private static MethodHandle link() throws IOException {
            MemorySegment entry = BundledLibrary.load().findOrThrow("p2pcomm_loops");
            FunctionDescriptor signature = FunctionDescriptor.of(
                    JAVA_INT, ADDRESS, JAVA_LONG, ADDRESS, JAVA_LONG, ADDRESS, JAVA_LONG, JAVA_LONG, JAVA_LONG);
            return Linker.nativeLinker().downcallHandle(entry, signature, Linker.Option.critical(true));
        }
    }
}
