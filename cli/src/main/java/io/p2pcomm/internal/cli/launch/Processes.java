package io.p2pcomm.internal.cli.launch;

import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.nio.charset.StandardCharsets.ISO_8859_1;

import io.p2pcomm.internal.cli.rank.Libc;
import java.io.IOException;
import java.lang.foreign.FunctionDescriptor;
import java.math.BigInteger;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Optional;
import java.util.stream.Stream;

/** What {@link ProcessHandle} cannot tell or do. Most of it comes from {@code /proc}, and so is known only on Linux. */
final class Processes {
    private Processes() {}

    /** An orphan stays a zombie where nobody collects it, as when the launcher is a container's first process. */
    static boolean isRunning(ProcessHandle process) {
        return process.isAlive() && !status(process, "State").orElse("").startsWith("Z");
    }

    /** Whether a signal has stopped the process. */
    static boolean isStopped(ProcessHandle process) {
        return status(process, "State").orElse("").startsWith("T");
    }

    /** Sends a signal, unless it is known that the process would neither handle nor ignore it. */
    static void notify(ProcessHandle process, int signal) {
        boolean prepared = Stream.of("SigCgt", "SigIgn")
                .anyMatch(field -> status(process, field)
                        .map(mask -> new BigInteger(mask, 16).testBit(signal - 1))
                        .orElse(true));
        if (prepared && process.isAlive()) {
            Libc.call("kill", FunctionDescriptor.of(JAVA_INT, JAVA_INT, JAVA_INT), (int) process.pid(), signal);
        }
    }

    /** Returns the processes that were started with a variable whose {@code NAME=value} begins with the prefix. */
    static List<ProcessHandle> withVariable(String prefix) {
        return ProcessHandle.allProcesses()
                .filter(process -> ("\0" + read(process, "environ")).contains("\0" + prefix))
                .toList();
    }

    private static Optional<String> status(ProcessHandle process, String field) {
        return read(process, "status")
                .lines()
                .filter(line -> line.startsWith(field + ":"))
                .findFirst()
                .map(line -> line.substring(field.length() + 1).strip());
    }

    private static String read(ProcessHandle process, String file) {
        try {
            return Files.readString(Path.of("/proc", Long.toString(process.pid()), file), ISO_8859_1);
        } catch (IOException goneOrNotOurs) {
            return "";
        }
    }
}
