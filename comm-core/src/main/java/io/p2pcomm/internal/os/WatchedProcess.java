package io.p2pcomm.internal.os;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Optional;
import java.util.stream.Stream;

/** Another process of this host, whose end this one can see. */
@FunctionalInterface
public interface WatchedProcess {
    /** The kernel's PF_EXITING, which a thread has before its process's sockets close, and keeps as a zombie. */
    long EXITING_FLAG = 4;

    /** Whether it will never run again. In doubt, as with no descriptor to spare, it has not gone. */
    boolean hasGone();

    /** Empty if the process cannot be seen from here, as when {@code /proc} hides it or is another namespace's. */
    static Optional<WatchedProcess> find(long pid) {
        if (!"Linux".equals(System.getProperty("os.name"))) {
            return ProcessHandle.of(pid).map(process -> () -> !process.isAlive());
        }
        Path threads = Path.of("/proc", Long.toString(pid), "task");
        try {
            long ownPid =
                    Long.parseLong(Files.readSymbolicLink(Path.of("/proc/self")).toString());
            return ownPid == ProcessHandle.current().pid() && Files.isDirectory(threads)
                    ? Optional.of(() -> allAreExiting(threads))
                    : Optional.empty();
        } catch (IOException _) {
            return Optional.empty();
        }
    }

    /** {@link ProcessHandle} takes a zombie for alive, and a process whose file it cannot open for dead. */
    private static boolean allAreExiting(Path threads) {
        try (Stream<Path> each = Files.list(threads)) {
            return each.allMatch(WatchedProcess::isExiting);
        } catch (IOException | UncheckedIOException _) {
            return Files.notExists(threads);
        }
    }

    /** The fields follow the command's name, which may hold anything. The first is the state, and the seventh the flags. */
    private static boolean isExiting(Path thread) {
        try {
            String stat = Files.readString(thread.resolve("stat"), StandardCharsets.ISO_8859_1);
            String[] fields = stat.substring(stat.lastIndexOf(')') + 2).split(" ", -1);
            return fields[0].equals("Z") || (Long.parseLong(fields[6]) & EXITING_FLAG) != 0;
        } catch (IOException _) {
            return Files.notExists(thread);
        }
    }
}
