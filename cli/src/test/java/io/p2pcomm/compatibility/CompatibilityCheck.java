package io.p2pcomm.compatibility;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** Compares the build on the class path with the recorded release, or records it. Run by scripts/check-api. */
final class CompatibilityCheck {
    private static final String HEADER = "# Format 1. Written by scripts/check-api --record from the last release.";

    private CompatibilityCheck() {}

    public static void main(String[] args) throws IOException, ReflectiveOperationException {
        Path library = Path.of(args[1], "library.txt");
        Path commandLine = Path.of(args[1], "command-line.txt");
        if (args[0].equals("record")) {
            record(library, LibraryTerms.read());
            record(commandLine, CommandLineTerms.read());
        } else {
            boolean libraryHolds = check(library, LibraryTerms.read());
            boolean commandLineHolds = check(commandLine, CommandLineTerms.read());
            System.exit(libraryHolds && commandLineHolds ? 0 : 1);
        }
    }

    private static void record(Path file, Set<Term> terms) throws IOException {
        Files.write(
                file,
                Stream.concat(
                                Stream.of(HEADER),
                                terms.stream().map(Term::toString).sorted())
                        .toList());
    }

    private static boolean check(Path file, Set<Term> current) throws IOException {
        List<String> lines = Files.readAllLines(file);
        if (lines.size() < 2 || !lines.getFirst().equals(HEADER)) {
            throw new IllegalArgumentException(file + " is empty, or in another format");
        }
        Set<Term> released = lines.stream().skip(1).map(Term::parse).collect(Collectors.toSet());
        Set<String> subjects = released.stream().map(Term::subject).collect(Collectors.toSet());
        Stream<String> lost = released.stream()
                .filter(term -> !term.demanded() && !current.contains(term))
                .map(term -> "no longer: " + term);
        Stream<String> imposed = current.stream()
                .filter(term -> term.demanded() && subjects.contains(term.subject()) && !released.contains(term))
                .map(term -> "newly: " + term);
        List<String> breaks = Stream.concat(lost, imposed).sorted().toList();
        breaks.forEach(System.out::println);
        System.out.println(file.getFileName() + ": " + released.size() + " terms, " + breaks.size() + " broken");
        return breaks.isEmpty();
    }
}
