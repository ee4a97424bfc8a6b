package io.p2pcomm.internal.cli.launch;

import static java.lang.foreign.ValueLayout.ADDRESS;
import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.lang.foreign.ValueLayout.JAVA_INT;

import io.p2pcomm.internal.cli.rank.Libc;
import java.lang.foreign.Arena;
import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.MemorySegment;
import java.nio.charset.Charset;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/**
 * Turns this process into a rank. Unlike a child, the rank keeps the process id, the parent, the signals and the
 * descriptors that a scheduler gave to the command, and no second JVM stays behind.
 */
public final class Exec {
    private Exec() {}

    /** Replaces this process, and returns only an exception that says that it could not. */
    public static RuntimeException become(
            RankCommand jvm, int rank, List<String> properties, Map<String, String> addedEnvironment) {
        List<String> command = jvm.command(rank, properties, 1);
        Map<String, String> variables = new HashMap<>(JavaOptionVariables.forRanks());
        variables.putAll(addedEnvironment);
        try (Arena arena = Arena.ofConfined()) {
            variables.forEach((name, value) -> Libc.call(
                    "setenv",
                    FunctionDescriptor.of(JAVA_INT, ADDRESS, ADDRESS, JAVA_INT),
                    asTyped(arena, name),
                    asTyped(arena, value),
                    1));
            MemorySegment words = arena.allocate(ADDRESS, command.size() + 1L);
            for (int i = 0; i < command.size(); i++) {
                words.setAtIndex(ADDRESS, i, asTyped(arena, command.get(i)));
            }
            Libc.call("execv", FunctionDescriptor.of(JAVA_INT, ADDRESS, ADDRESS), words.get(ADDRESS, 0), words);
        }
        return new IllegalStateException("cannot run " + command.getFirst());
    }

    /** Returns a C string in the locale's encoding, in which the JVM has read its arguments. */
    private static MemorySegment asTyped(Arena arena, String text) {
        return arena.allocateFrom(
                JAVA_BYTE, (text + "\0").getBytes(Charset.forName(System.getProperty("sun.jnu.encoding"))));
    }
}
