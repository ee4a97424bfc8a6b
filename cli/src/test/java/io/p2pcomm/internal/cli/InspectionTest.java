package io.p2pcomm.internal.cli;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertLinesMatch;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.p2pcomm.testing.Namespaces;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** {@code status} and {@code --trace}, on real processes. */
class InspectionTest {
    @TempDir
    Path folder;

    /** Returns what {@code status} prints, once it has exited as expected. */
    private List<String> status(int exitCode, long pid, String... more) throws IOException, InterruptedException {
        try (Cli asked = ask(pid, more)) {
            return asked.exitsWith(exitCode).out();
        }
    }

    private Cli ask(long pid, String... more) throws IOException {
        List<String> command = new ArrayList<>(Cli.command(folder, "status").stream()
                .takeWhile(word -> !word.equals("status"))
                .toList());
        command.addAll(List.of("status", String.valueOf(pid)));
        command.addAll(List.of(more));
        return new Cli(folder, Map.of(), command);
    }

    @Test
    void aStoppedRankIsNamedAndLeavesAUsableRecordWhenItIsKilled() throws Exception {
        try (Cli job = Cli.start(
                folder, "launch", "-n", "2", "--trace", "timeline", "-cp", ".", "sample.Worker", "straggle")) {
            Cli.await("the straggler", () -> !job.out().isEmpty());
            String pid = job.out().getFirst();
            Cli.await("its record", () -> {
                try (Stream<Path> files = Files.list(folder.resolve("timeline"))) {
                    return files.filter(file -> file.toFile().length() > 8192 + 64)
                                    .count()
                            == 2;
                }
            });
            Cli.await("the verdict on its stack", () -> {
                String json = status(0, Long.parseLong(pid), "--json").getFirst();
                return json.contains("\"culprits\":[0]") && json.contains("sample.Worker.straggle(");
            });
            assertEquals(
                    0,
                    new ProcessBuilder("sh", "-c", "kill -STOP " + pid).start().waitFor());
            Cli.await(
                    "the verdict",
                    () -> status(0, job.process.pid())
                            .getLast()
                            .endsWith("in barrier #1 for rank 0, which is stopped"));
            ProcessHandle.of(Long.parseLong(pid)).orElseThrow().destroyForcibly();
            List<String> err = job.exitsWith(137).err();
            assertTrue(err.toString().contains("ends early: the rank was killed"), err.toString());
            assertTrue(err.getLast().startsWith("rank 0 was waited for most: "), err.toString());
            assertTrue(Files.readString(folder.resolve("timeline/trace.json")).contains("collector pause"));
            assertTrue(status(1, job.process.pid()).getFirst().startsWith("no job of yours"));
        }
    }

    @Test
    void aJobThatCannotBeAskedIsNotDenied() throws Exception {
        Map<String, String> portable = Map.of("P2PCOMM_PORTABLE", "1");
        try (Cli job = Cli.start(folder, portable, "launch", "-n", "1", "-cp", ".", "sample.Rank", "join-and-sleep")) {
            Cli.await("its rank", () -> !job.out().isEmpty());
            String pid = job.out().getFirst().split(" ", -1)[0];
            try (Cli asked = ask(job.process.pid())) {
                assertEquals(List.of(), asked.exitsWith(1).out());
                assertLinesMatch(
                        List.of("p2pcomm: process " + pid + " is a rank, but cannot be asked: .*"), asked.err());
            }
        }
    }

    @Test
    @Tag("slow")
    void aRankOnAnotherHostIsShownWithItsStackUntilThatHostIsCutOff() throws Exception {
        try (Namespaces network = Namespaces.createOrSkip()) {
            Namespaces.Host first = network.addHost("192.0.2.1/24");
            Namespaces.Host second = network.addHost("192.0.2.2/24");
            try (Cli there = launchOn(first, 0);
                    Cli here = launchOn(second, 1)) {
                Cli.await("the straggler", () -> !there.out().isEmpty());
                Cli.await("the verdict", () -> {
                    List<String> lines = status(0, here.process.pid());
                    return lines.toString().contains("sample.Worker.straggle(")
                            && lines.getLast().matches("ranks 1-3 .* for rank 0, which is outside the library");
                });
                network.bridge().run("ip link set $1 down", first.port());
                String json = status(0, here.process.pid(), "--json").getFirst();
                assertTrue(json.contains("{\"rank\":0,\"state\":\"silent\"}"), json);
                assertTrue(json.contains("for rank 0, which does not answer"), json);
            }
        }
    }

    private Cli launchOn(Namespaces.Host host, int number) throws IOException {
        List<String> launch = Cli.command(
                folder,
                "launch",
                "--nnodes=2",
                "--node-rank=" + number,
                "--nproc-per-node=2",
                "--master-addr=192.0.2.1",
                "-cp",
                ".",
                "sample.Worker",
                "straggle");
        return new Cli(folder, Map.of("P2PCOMM_SECRET", "s".repeat(32)), host.command(launch));
    }
}
