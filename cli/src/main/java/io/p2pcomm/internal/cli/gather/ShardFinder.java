package io.p2pcomm.internal.cli.gather;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.nio.file.LinkOption.NOFOLLOW_LINKS;

import io.p2pcomm.P2PComm;
import io.p2pcomm.internal.cli.rank.Failures;
import io.p2pcomm.internal.cli.rank.RankProperties;
import java.io.IOException;
import java.math.BigInteger;
import java.nio.file.DirectoryIteratorException;
import java.nio.file.DirectoryStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Comparator;
import java.util.List;
import java.util.regex.Pattern;
import java.util.regex.PatternSyntaxException;
import java.util.stream.Collectors;

/** Turns what the user gave as the input, a path or a pattern, into this rank's file. */
public final class ShardFinder {
    private static final Pattern WILDCARD = Pattern.compile("[*?\\[]|\\{[^}]*,");
    private static final Pattern BESIDE_NUMBER = Pattern.compile("(?<=\\d)(?=\\D)|(?<=\\D)(?=\\d)");
    private static final int MAX_LISTED = 100;

    private ShardFinder() {}

    /** A collective. Trouble on any rank is the same {@code IllegalArgumentException} on all. */
    public static Path find(P2PComm comm, String input) {
        SharedFileErrors errors = new SharedFileErrors(comm);
        List<Path> files = List.of();
        try {
            files = files(input, comm.rank(), comm.worldSize());
        } catch (IllegalArgumentException e) {
            errors.refuse(Failures.describe(e));
        }
        errors.check();

        // Hosts may have the folder in different places, but if they see different files, some are left out.
        String names = files.size() == 1
                ? ""
                : list(files.stream().map(Path::getFileName).toList(), files.size());
        byte[] mine = (names.isEmpty() ? "" : Integer.toString(names.hashCode())).getBytes(UTF_8);
        List<byte[]> seen = comm.fence(mine);
        for (int rank = 0; rank < comm.rank() && mine.length > 0; rank++) {
            if (seen.get(rank).length > 0 && !Arrays.equals(seen.get(rank), mine)) {
                errors.refuse("the pattern " + input + " matches other files for rank " + comm.rank()
                        + " than for rank " + rank + ": " + list(files, MAX_LISTED));
            }
        }
        errors.check();
        return files.get(files.size() == 1 ? 0 : comm.rank());
    }

    /** Returns this rank's file alone, or a file for each rank. */
    static List<Path> files(String input, int rank, int ranks) {
        Path written = Path.of(input.replace("{rank}", Integer.toString(rank)));
        if (Files.exists(written, NOFOLLOW_LINKS)) {
            return List.of(written);
        }
        String own = RankProperties.forRank(input, rank);
        if (!WILDCARD.matcher(own).find() || Files.exists(Path.of(own), NOFOLLOW_LINKS)) {
            return List.of(Path.of(own));
        }
        List<Path> matches = matches(Path.of(own));
        boolean namesRank = !own.equals(input);
        if (matches.size() != (namesRank ? 1 : ranks)) {
            throw new IllegalArgumentException("the pattern " + own + " has to match "
                    + (namesRank ? "one file, for rank " + rank : "one file for each rank, " + ranks + " in all")
                    + ", but matches "
                    + (matches.isEmpty() ? "none" : matches.size() + ": " + list(matches, MAX_LISTED)));
        }
        return matches;
    }

    private static List<Path> matches(Path pattern) {
        List<Path> found = List.of(pattern.isAbsolute() ? Path.of("/") : Path.of(""));
        try {
            for (Path name : pattern) {
                List<Path> deeper = new ArrayList<>();
                for (Path folder : found) {
                    deeper.addAll(matchesIn(folder, name.toString()));
                }
                found = deeper;
            }
        } catch (PatternSyntaxException e) {
            throw new IllegalArgumentException(pattern + " is neither a file nor a pattern: " + e.getDescription(), e);
        } catch (IOException e) {
            throw new IllegalArgumentException("cannot search for " + pattern + ": " + Failures.describe(e), e);
        }
        return found.stream()
                .filter(path -> !Files.isDirectory(path))
                .sorted(Comparator.comparing(Path::toString, ShardFinder::inNaturalOrder))
                .toList();
    }

    /** As in a shell, a wildcard passes over hidden files, such as the checksums that Spark writes beside its parts. */
    private static List<Path> matchesIn(Path folder, String name) throws IOException {
        if (Files.exists(folder.resolve(name), NOFOLLOW_LINKS)) {
            return List.of(folder.resolve(name));
        } else if (!WILDCARD.matcher(name).find() || !Files.isDirectory(folder)) {
            return List.of();
        }
        List<Path> matches = new ArrayList<>();
        try (DirectoryStream<Path> entries = Files.newDirectoryStream(folder, name)) {
            for (Path entry : entries) {
                if (name.startsWith(".") || !entry.getFileName().toString().startsWith(".")) {
                    matches.add(entry);
                }
            }
        } catch (DirectoryIteratorException e) {
            throw new IOException(e.getMessage(), e);
        }
        return matches;
    }

    /** Compares runs of digits by their value, so that part-2 comes before part-10. */
    static int inNaturalOrder(String left, String right) {
        int order = Arrays.compare(
                BESIDE_NUMBER.split(left, -1),
                BESIDE_NUMBER.split(right, -1),
                (a, b) -> isNumber(a) && isNumber(b) ? new BigInteger(a).compareTo(new BigInteger(b)) : a.compareTo(b));
        return order != 0 ? order : left.compareTo(right);
    }

    private static boolean isNumber(String run) {
        return !run.isEmpty() && run.charAt(0) >= '0' && run.charAt(0) <= '9';
    }

    private static String list(List<Path> paths, int most) {
        return paths.stream().limit(most).map(Path::toString).collect(Collectors.joining(", "))
                + (paths.size() > most ? " and " + (paths.size() - most) + " more" : "");
    }
}
