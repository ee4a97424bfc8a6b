package io.p2pcomm.internal.kit.run;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.nio.file.StandardOpenOption.APPEND;
import static java.nio.file.StandardOpenOption.CREATE;

import io.p2pcomm.internal.kit.report.Finding;
import io.p2pcomm.internal.kit.report.ReportSection;
import java.io.File;
import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Optional;

/** What a part works with: it runs processes under the part's deadline, logs them, and reports their findings. */
public final class Rig {
    private static final int QUOTED_LINES = 25;
    private static final Duration TIME_TO_DIE = Duration.ofSeconds(1);

    private final RunFolder folder;
    private final ReportSection section;
    private final String name;
    private final Duration limit;
    private final long startNanos = System.nanoTime();

    public Rig(RunFolder folder, ReportSection section, String name, Duration limit) {
        this.folder = folder;
        this.section = section;
        this.name = name;
        this.limit = limit;
    }

    public ReportSection section() {
        return section;
    }

    /** A folder that all parts of the run share, and that is removed at its end. */
    public Path cache() {
        return folder.cache();
    }

    public List<String> run(List<String> command) throws IOException, InterruptedException {
        return run(command, Map.of());
    }

    /**
     * Runs a command and returns its output. What it printed as a {@link Finding} goes into the report, even if it then
     * fails or hangs.
     *
     * @throws PartFailed if it exits with an error or outlasts the deadline
     * @throws PartSkipped if it says that the machine cannot do it
     */
    public List<String> run(List<String> command, Map<String, String> variables)
            throws IOException, InterruptedException {
        Path log = folder.logs().resolve(name.replace('/', '-') + ".log");
        Files.writeString(log, "$ " + variables + " " + String.join(" ", command) + "\n", CREATE, APPEND);
        long outputStart = Files.size(log);
        Optional<String> failure = await(start(command, variables, log));

        List<String> output;
        try (InputStream in = Files.newInputStream(log)) {
            in.skipNBytes(outputStart);
            output = new String(in.readAllBytes(), UTF_8).lines().toList();
        }
        Optional<String> unable = report(output);
        if (failure.isPresent()) {
            List<String> plain = output.stream()
                    .filter(line -> Finding.parse(line).isEmpty())
                    .toList();
            section.quote(
                    "The end of " + log.getFileName() + ":",
                    plain.subList(Math.max(0, plain.size() - QUOTED_LINES), plain.size()));
            throw new PartFailed(failure.get());
        } else if (unable.isPresent()) {
            throw new PartSkipped(unable.get());
        }
        return output;
    }

    private Process start(List<String> command, Map<String, String> variables, Path log) throws IOException {
        ProcessBuilder builder = new ProcessBuilder(command)
                .directory(folder.logs().toFile())
                .redirectInput(new File("/dev/null"))
                .redirectErrorStream(true)
                .redirectOutput(ProcessBuilder.Redirect.appendTo(log.toFile()));
        // The user's own settings would change which path a part tries.
        builder.environment().keySet().removeIf(variable -> variable.startsWith("P2PCOMM_"));
        builder.environment().putAll(folder.cacheVariables());
        builder.environment().putAll(variables);
        return builder.start();
    }

    /** Returns what went wrong, if anything. */
    private Optional<String> await(Process process) throws InterruptedException {
        try {
            if (!process.waitFor(limit.minusNanos(System.nanoTime() - startNanos))) {
                return Optional.of("killed at its deadline, after " + limit.toSeconds() + " s");
            }
            return process.exitValue() == 0 ? Optional.empty() : Optional.of("exit status " + process.exitValue());
        } finally {
            if (process.isAlive()) {
                // Once the parent is dead, its children can no longer be found.
                List<ProcessHandle> descendants = process.descendants().toList();
                process.destroyForcibly();
                descendants.forEach(ProcessHandle::destroyForcibly);
                // A process that is stuck inside the driver may never end.
                process.waitFor(TIME_TO_DIE);
            }
        }
    }

    /** Returns the reason, if the program was unable to do its work. */
    private Optional<String> report(List<String> output) {
        String unable = null;
        for (Finding finding :
                output.stream().flatMap(line -> Finding.parse(line).stream()).toList()) {
            switch (finding) {
                case Finding.Figure figure -> section.put(figure.table(), figure.row(), figure.column(), figure.cell());
                case Finding.Remark remark -> section.remark(remark.text());
                case Finding.Unable(String reason) -> unable = reason;
            }
        }
        return Optional.ofNullable(unable);
    }

    /** Returns where a program is on the PATH. An absolute path stands for itself. */
    public static Optional<String> find(String program) {
        return Arrays.stream(System.getenv().getOrDefault("PATH", "").split(File.pathSeparator, -1))
                .map(folder -> Path.of(folder).resolve(program).toAbsolutePath())
                .filter(file -> Files.isRegularFile(file) && Files.isExecutable(file))
                .map(Path::toString)
                .findFirst();
    }
}
