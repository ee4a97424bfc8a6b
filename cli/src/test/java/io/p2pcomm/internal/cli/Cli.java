package io.p2pcomm.internal.cli;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.p2pcomm.testing.Jvms;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Callable;

/** The command, running as a real process in a folder, with a temporary folder of its own inside that. */
final class Cli implements AutoCloseable {
    static final Duration DEADLINE = Duration.ofSeconds(110);

    private static final Jvms JVMS = new Jvms(QuickTrainingRun.class);

    final Process process;
    private final Path out;
    private final Path err;

    /** Starts any command. */
    Cli(Path folder, Map<String, String> environment, List<String> command) throws IOException {
        out = Files.createTempFile(folder, "out", ".txt");
        err = Files.createTempFile(folder, "err", ".txt");
        ProcessBuilder builder = new ProcessBuilder(command)
                .directory(folder.toFile())
                .redirectOutput(out.toFile())
                .redirectError(err.toFile());
        builder.environment().keySet().removeIf(name -> name.startsWith("P2PCOMM_") || name.endsWith("_OPTIONS"));
        builder.environment().put("HOME", folder.toString());
        builder.environment().put("P2PCOMM_CUDA", "off");
        builder.environment().putAll(environment);
        process = builder.start();
    }

    static Cli start(Path folder, String... arguments) throws IOException {
        return start(folder, Map.of(), arguments);
    }

    static Cli start(Path folder, Map<String, String> environment, String... arguments) throws IOException {
        return new Cli(folder, environment, command(folder, arguments));
    }

    static List<String> command(Path folder, String... arguments) throws IOException {
        String temporary = "-Djava.io.tmpdir=" + Files.createDirectories(folder.resolve("tmp"));
        List<String> command = JVMS.command(temporary);
        command.addAll(List.of(Main.class.getName(), arguments[0], "-J" + temporary));
        JVMS.options().forEach(option -> command.add("-J" + option));
        command.addAll(List.of(arguments).subList(1, arguments.length));
        return command;
    }

    static void await(String what, Callable<Boolean> condition) throws Exception {
        long end = System.nanoTime() + DEADLINE.toNanos();
        while (!condition.call()) {
            assertTrue(System.nanoTime() < end, "still waiting for " + what);
            Thread.sleep(20);
        }
    }

    Cli exitsWith(int status) throws IOException, InterruptedException {
        assertTrue(process.waitFor(DEADLINE), "still running: " + err());
        assertEquals(status, process.exitValue(), out() + " " + err());
        return this;
    }

    List<String> out() throws IOException {
        return Files.readAllLines(out);
    }

    List<String> sortedOut() throws IOException {
        return out().stream().sorted().toList();
    }

    List<String> err() throws IOException {
        return Files.readAllLines(err);
    }

    @Override
    public void close() {
        process.descendants().forEach(ProcessHandle::destroyForcibly);
        process.destroyForcibly();
    }
}
