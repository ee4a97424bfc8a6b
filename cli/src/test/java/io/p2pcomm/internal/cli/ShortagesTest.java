package io.p2pcomm.internal.cli;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.p2pcomm.internal.bootstrap.config.ResourceLimits;
import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledOnOs;
import org.junit.jupiter.api.condition.OS;
import org.junit.jupiter.api.io.TempDir;

/** What the machine runs out of is an error that names it. */
@EnabledOnOs(OS.LINUX)
@Tag("slow")
class ShortagesTest {
    @TempDir
    Path folder;

    private void assertFailsWith(String text, String shell, String... arguments) throws Exception {
        List<String> command = new ArrayList<>(List.of("sh", "-c", shell, "sh"));
        command.addAll(Cli.command(folder, arguments));
        try (Cli cli = new Cli(folder, Map.of(), command)) {
            List<String> errors = cli.exitsWith(1).err();
            assertTrue(
                    errors.stream().anyMatch(line -> line.startsWith("p2pcomm: ") && line.contains(text)),
                    errors.toString());
        }
    }

    @Test
    void aFullDisk() throws Exception {
        assertFailsWith(
                "could not write all",
                "exec \"$@\" >/dev/full",
                "bench",
                "barrier",
                "-n",
                "2",
                "--iters",
                "1",
                "--csv");
    }

    @Test
    void directMemory() throws Exception {
        assertFailsWith(
                "MaxDirectMemorySize", "exec \"$@\"", "bench", "barrier", "-n", "2", "-J-XX:MaxDirectMemorySize=16k");
    }

    /** The JVM needs some just to start, so this raises the limit until the launcher gets a word in. */
    @Test
    void descriptorsForTheLaunchersOwnJars() throws Exception {
        String said = "";
        for (int limit = 16; !said.contains("p2pcomm: "); limit += 8) {
            List<String> command = new ArrayList<>(List.of("sh", "-c", "ulimit -n " + limit + " && exec \"$@\"", "sh"));
            command.addAll(Cli.command(folder, "launch", "-n", "2", "Missing.java"));
            Process launcher =
                    new ProcessBuilder(command).redirectErrorStream(true).start();
            said = new String(launcher.getInputStream().readAllBytes(), UTF_8);
        }
        assertTrue(said.contains("the launcher needs 16 more") && said.contains("ulimit -n"), said);
    }

    /** How many a JVM needs just to start depends on its class path, so this one is not provoked for real. */
    @Test
    void descriptors() {
        Error error = new Error(new IOException("tzdb.dat (Too many open files)"));
        assertTrue(ResourceLimits.behind(error).orElseThrow().getMessage().contains("ulimit -n"));
        assertTrue(
                ResourceLimits.behind(new OutOfMemoryError("Java heap space")).isEmpty());
    }
}
