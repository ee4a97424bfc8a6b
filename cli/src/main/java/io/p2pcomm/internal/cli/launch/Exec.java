package io.p2pcomm.internal.cli.launch;

import static java.lang.foreign.ValueLayout.ADDRESS;
import static java.lang.foreign.ValueLayout.JAVA_INT;

import io.p2pcomm.internal.cli.rank.Libc;
import java.lang.foreign.Arena;
import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.MemorySegment;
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
            RankCommand jvm, List<String> properties, Map<String, String> addedEnvironment) {
        List<String> command = jvm.command(properties, 1);
        try (Arena arena = Arena.ofConfined()) {
            addedEnvironment.forEach((name, value) -> Libc.call(
                    "setenv",
                    FunctionDescriptor.of(JAVA_INT, ADDRESS, ADDRESS, JAVA_INT),
                    arena.allocateFrom(name),
                    arena.allocateFrom(value),
                    1));
            MemorySegment words = arena.allocate(ADDRESS, command.size() + 1L);
            for (int i = 0; i < command.size(); i++) {
                words.setAtIndex(ADDRESS, i, arena.allocateFrom(command.get(i)));
            }
            Libc.call("execv", FunctionDescriptor.of(JAVA_INT, ADDRESS, ADDRESS), words.get(ADDRESS, 0), words);
        }
        return new IllegalStateException("cannot run " + command.getFirst());
    }
}
