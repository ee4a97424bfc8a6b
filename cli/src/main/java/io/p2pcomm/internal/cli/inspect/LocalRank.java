package io.p2pcomm.internal.cli.inspect;

import io.p2pcomm.internal.status.StatusFile;
import java.io.EOFException;
import java.io.FileNotFoundException;
import java.io.IOException;
import java.io.PrintStream;
import java.io.UncheckedIOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Stream;

/**
 * A rank on this host that can be asked, as {@code /proc} shows it.
 *
 * @param link leads to its {@link StatusFile}
 */
public record LocalRank(long pid, Path link, StatusFile.Identity owner, boolean stopped) {
    /** Other users' processes do not show their descriptors. A rank that cannot be asked is named on {@code asides}. */
    public static List<LocalRank> find(Stream<ProcessHandle> processes, PrintStream asides) {
        List<LocalRank> ranks = new ArrayList<>();
        for (ProcessHandle process : processes.toList()) {
            Path folder = Path.of("/proc", String.valueOf(process.pid()));
            for (Path link : statusLinks(folder)) {
                try (StatusFile file = StatusFile.open(link)) {
                    ranks.add(new LocalRank(process.pid(), link, file.owner(), isStopped(folder)));
                } catch (FileNotFoundException | NoSuchFileException | EOFException _) {
                    // It has just ended, or is just beginning.
                } catch (IOException e) {
                    asides.println("p2pcomm: cannot ask process " + process.pid() + ": " + e.getMessage());
                }
            }
        }
        return ranks;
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
