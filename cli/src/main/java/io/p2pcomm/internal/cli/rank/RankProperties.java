package io.p2pcomm.internal.cli.rank;

import static java.util.Objects.requireNonNullElse;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.regex.Pattern;

/**
 * What the command line tells a rank's JVM, as system properties. Unlike variables, they do not reach its children.
 *
 * @param logFile a path in which {@code {rank}} stands for the rank; empty for none
 * @param logLevel a Logback level; empty for the default
 */
public record RankProperties(String logFile, String logLevel) {
    private static final String RANK = "p2pcomm.rank";
    private static final String SUPERVISED = "p2pcomm.supervised";
    private static final String TERMINAL = "p2pcomm.terminal";
    private static final String LOG_FILE = "p2pcomm.log.file";
    private static final String LOG_LEVEL = "p2pcomm.log.level";
    private static final Pattern RANK_FIELD = Pattern.compile("\\{rank(?::(0[1-9]\\d?)d?)?}");

    /** Returns the JVM options for one rank. */
    public List<String> options(int rank, boolean supervised) {
        List<String> options = new ArrayList<>();
        options.add("-D" + RANK + "=" + rank);
        options.add("-D" + SUPERVISED + "=" + supervised);
        options.add("-D" + TERMINAL + "=" + onTerminal());
        if (!logFile.isEmpty()) {
            options.add("-D" + LOG_FILE + "=" + forRank(logFile, rank));
        }
        if (!logLevel.isEmpty()) {
            options.add("-D" + LOG_LEVEL + "=" + logLevel);
        }
        return options;
    }

    /** Makes sure that a rank's log file can be written, since Logback would carry on without it. */
    public void createLogFile(int rank) {
        if (!logFile.isEmpty()) {
            Path file = Path.of(forRank(logFile, rank));
            try {
                Files.createDirectories(file.toAbsolutePath().resolveSibling("."));
                Files.write(file, new byte[0], StandardOpenOption.CREATE, StandardOpenOption.APPEND);
            } catch (IOException e) {
                throw new IllegalArgumentException("cannot write the log file " + file + ": " + Failures.reason(e), e);
            }
        }
    }

    /** Fills the rank in for {@code {rank}}, and with leading zeros for the likes of {@code {rank:05d}}. */
    public static String forRank(String path, int rank) {
        return RANK_FIELD
                .matcher(path)
                .replaceAll(
                        field -> String.format(Locale.ROOT, "%" + requireNonNullElse(field.group(1), "") + "d", rank));
    }

    /** Returns whether this JVM was started as a rank. */
    public static boolean isRank() {
        return rank() >= 0;
    }

    /** Returns whether standard error ends on a terminal. The start script finds that out. */
    public static boolean onTerminal() {
        return Boolean.getBoolean(TERMINAL);
    }

    static int rank() {
        return Integer.getInteger(RANK, -1);
    }

    /** Returns whether a launcher of ours watches this JVM. */
    public static boolean isSupervised() {
        return Boolean.getBoolean(SUPERVISED);
    }

    static RankProperties ofThisJvm() {
        return new RankProperties(System.getProperty(LOG_FILE, ""), System.getProperty(LOG_LEVEL, ""));
    }
}
