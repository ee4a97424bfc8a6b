package io.p2pcomm.internal.cli.inspect;

import io.p2pcomm.internal.status.StatusFile;
import java.io.EOFException;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.function.BiConsumer;
import java.util.stream.Stream;

/**
 * A rank on this host that can be asked, as {@code /proc} shows it.
 *
 * @param link leads to its {@link StatusFile}
 */
public record LocalRank(long pid, Path link, StatusFile.Identity owner, boolean stopped) {
    /** The name that Linux shows for the background thread of a rank, which is cut to 15 bytes. */
    private static final String RANK_THREAD = "p2pcomm-progres";

    /**
     * Returns the ranks among the processes. {@code cannotAsk} gets each that has a rank which cannot be asked, and the reason.
     */
    public static List<LocalRank> find(Stream<ProcessHandle> processes, BiConsumer<ProcessHandle, String> cannotAsk) {
        List<LocalRank> ranks = new ArrayList<>();
        for (ProcessHandle process : processes.toList()) {
            Path folder = Path.of("/proc", String.valueOf(process.pid()));
            List<Path> links = statusLinks(folder);
            // A rank has its file before its thread, so the second look finds the file of one that is just beginning.
            if (links.isEmpty() && hasRankThread(folder) && statusLinks(folder).isEmpty()) {
                cannotAsk.accept(
                        process,
                        Files.isReadable(folder.resolve("environ"))
                                ? "it takes no questions, as with P2PCOMM_PORTABLE=1 or on an unsupported processor"
                                : "this user may not look into it");
            }
            for (Path link : links) {
                try (StatusFile file = StatusFile.open(link)) {
                    ranks.add(new LocalRank(process.pid(), link, file.owner(), isStopped(folder)));
                } catch (IOException e) {
                    // Otherwise it has just ended, or is just beginning.
                    if (!(e instanceof EOFException) && leadsToStatus(link)) {
                        cannotAsk.accept(process, String.valueOf(e.getMessage()));
                    }
                }
            }
        }
        return ranks;
    }

    /** Every user may see the names of a process's threads. */
    private static boolean hasRankThread(Path process) {
        try (Stream<Path> threads = Files.list(process.resolve("task"))) {
            return threads.anyMatch(LocalRank::isRankThread);
        } catch (IOException | UncheckedIOException _) {
            return false;
        }
    }

    private static boolean isRankThread(Path thread) {
        try {
            return Files.readString(thread.resolve("comm"), StandardCharsets.ISO_8859_1)
                    .startsWith(RANK_THREAD);
        } catch (IOException _) {
            return false;
        }
    }

    private static List<Path> statusLinks(Path process) {
        try (Stream<Path> links = Files.list(process.resolve("fd"))) {
            return links.filter(LocalRank::leadsToStatus).toList();
        } catch (IOException | UncheckedIOException _) {
            return List.of();
        }
    }

    private static boolean leadsToStatus(Path link) {
        try {
            return Files.readSymbolicLink(link).toString().startsWith(StatusFile.LINK);
        } catch (IOException _) {
            return false;
        }
    }

    /** By a signal or a debugger. The state follows the command's name, which may hold anything. */
    private static boolean isStopped(Path process) throws IOException {
        String stat = Files.readString(process.resolve("stat"), StandardCharsets.ISO_8859_1);
        return Character.toUpperCase(stat.charAt(stat.lastIndexOf(')') + 2)) == 'T';
    }
}
