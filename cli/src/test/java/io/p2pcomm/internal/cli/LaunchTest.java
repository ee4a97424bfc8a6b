package io.p2pcomm.internal.cli;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.p2pcomm.testing.Ports;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledOnOs;
import org.junit.jupiter.api.condition.OS;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.api.parallel.Execution;
import org.junit.jupiter.api.parallel.ExecutionMode;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

@EnabledOnOs(OS.LINUX)
@Execution(ExecutionMode.CONCURRENT)
class LaunchTest {
    private static final String NO_LOGGING = "-J-Dslf4j.provider=org.slf4j.helpers.NOP_FallbackServiceProvider";
    private static final String RANK = "sample.Rank";

    @TempDir
    Path folder;

    @Test
    void theExampleRunsFromSourceWithoutWarnings() throws Exception {
        String example = Path.of("../examples/Allgather.java").toAbsolutePath().toString();
        try (Cli cli = Cli.start(folder, "launch", "-n", "2", example).exitsWith(0)) {
            assertEquals(
                    List.of("rank 0 of 2 on cpu: [0.0, 0.5, 1.0, 1.5]", "rank 1 of 2 on cpu: [0.0, 0.5, 1.0, 1.5]"),
                    cli.sortedOut());
            assertEquals(List.of(), cli.err());
        }
    }

    @Test
    void wordsAndLinesPassUnchangedInsideAnotherLauncher() throws Exception {
        Files.writeString(folder.resolve("file"), "expanded");
        Map<String, String> outer = Map.of(
                "P2PCOMM_SELF",
                "127.0.0.1:1",
                "P2PCOMM_PEERS",
                "127.0.0.1:1,127.0.0.1:2",
                "P2PCOMM_RANK",
                "1",
                "P2PCOMM_WORLD_SIZE",
                "2",
                "OMPI_COMM_WORLD_RANK",
                "5",
                "OMPI_COMM_WORLD_SIZE",
                "9",
                "OMPI_COMM_WORLD_LOCAL_RANK",
                "5");
        String[] arguments = {
            "launch",
            "-n",
            "2",
            "--tag-output",
            "--log-dir",
            "logs",
            "--log-file",
            "log %d ${x}/{rank}.txt",
            "-cp",
            ".",
            RANK,
            "echo",
            "@file",
            "--help",
            "-n",
            "--",
            "",
            "a  b",
            "$(x)",
            "${sys:user.name}",
            "*"
        };
        try (Cli cli = Cli.start(folder, outer, arguments).exitsWith(0)) {
            String rest = "/2 [0, 1] [@file, --help, -n, --, , a  b, $(x), ${sys:user.name}, *]";
            assertEquals(List.of("[0] 0" + rest, "[1] 1" + rest), cli.sortedOut());
            assertEquals(List.of("1" + rest), Files.readAllLines(folder.resolve("logs/rank-1.log")));
            assertTrue(Files.readString(folder.resolve("log %d ${x}/1.txt")).contains("INFO [rank 1]"));
        }
    }

    @Test
    void twoLaunchersMakeOneJob() throws Exception {
        String port = Integer.toString(Ports.reserve());
        try (Cli second = node(1, port);
                Cli first = node(0, port)) {
            assertEquals(
                    List.of("0/4 [0, 1, 0, 1] []", "1/4 [0, 1, 0, 1] []"),
                    first.exitsWith(0).sortedOut());
            assertEquals(
                    List.of("2/4 [0, 1, 0, 1] []", "3/4 [0, 1, 0, 1] []"),
                    second.exitsWith(0).sortedOut());
        }
    }

    private Cli node(int number, String port) throws IOException {
        return Cli.start(
                folder,
                "launch",
                "--nnodes=2",
                "--node_rank=" + number,
                "--nproc-per-node=2",
                "--master-addr=127.0.0.1",
                "--master-port=" + port,
                "-cp",
                ".",
                RANK,
                "echo");
    }

    @ParameterizedTest
    @ValueSource(strings = {"--log-level=warn", NO_LOGGING})
    void theRankThatThrewIsNamedAndTheOthersAreStopped(String logging) throws Exception {
        try (Cli cli = Cli.start(folder, "launch", "-n", "3", logging, "-cp", ".", RANK, "throw")
                .exitsWith(1)) {
            assertEquals(
                    "p2pcomm: rank 1 failed first: java.lang.ArithmeticException: boom",
                    cli.err().getLast());
            assertTrue(
                    cli.err().stream()
                            .anyMatch(line -> line.matches("p2pcomm: rank 0: .*rank 1.*\\(at Rank.java:\\d+\\)")),
                    cli.err().toString());
        }
    }

    @ParameterizedTest
    @ValueSource(strings = {"--log-level=error", NO_LOGGING})
    void aFollowerThatCatchesAndExitsSoonerIsNotNamedWhateverItLogs(String logging) throws Exception {
        try (Cli cli = Cli.start(folder, "launch", "-n", "2", logging, "-cp", ".", RANK, "exit")
                .exitsWith(7)) {
            assertEquals(
                    "p2pcomm: rank 1 failed first: exit status 7", cli.err().getLast());
        }
    }

    @Test
    void survivorsCanKeepGoing() throws Exception {
        try (Cli cli = Cli.start(folder, "launch", "-n", "3", "--keep-going", "-cp", ".", RANK, "halt")
                .exitsWith(9)) {
            assertEquals(List.of("2 survive", "2 survive"), cli.out());
            assertEquals(
                    "p2pcomm: rank 1 failed first: exit status 9", cli.err().getLast());
        }
    }

    @Test
    void killingTheLauncherLeavesNoRankNoFileAndHasShownNoSecret() throws Exception {
        try (Cli cli = Cli.start(folder, "launch", "-n", "2", "-cp", ".", RANK, "join-and-sleep")) {
            List<Long> ranks = sleepers(cli);
            String secret = cli.out().getFirst().split(" ", 2)[1];
            assertEquals(64, secret.length());
            List<ProcessHandle> all = cli.process.descendants().toList();
            for (ProcessHandle process : all) {
                assertFalse(proc(process.pid(), "cmdline").contains(secret));
            }
            cli.process.destroyForcibly();

            awaitGone(all.stream().map(ProcessHandle::pid).toList());
            try (Stream<Path> left = Files.list(folder.resolve("tmp"))) {
                assertEquals(List.of(), left.toList());
            }
            for (long pid : ranks) {
                assertFalse(Files.exists(Path.of("/tmp/hsperfdata_" + System.getProperty("user.name"), "" + pid)));
            }
        }
    }

    @Test
    void killingTheLauncherEndsARankThatIsStoppedOutsideTheLibrary() throws Exception {
        try (Cli cli = Cli.start(folder, "launch", "-n", "2", "-cp", ".", RANK, "sleep")) {
            List<Long> ranks = sleepers(cli);
            assertEquals(
                    0,
                    new ProcessBuilder("bash", "-c", "kill -STOP $0", "" + ranks.getFirst())
                            .start()
                            .waitFor());
            cli.process.destroyForcibly();
            awaitGone(ranks);
        }
    }

    @Test
    void aTerminatedLauncherEndsItsRanksFirstAndBlamesNobody() throws Exception {
        try (Cli cli = Cli.start(folder, "launch", "-n", "2", "-cp", ".", RANK, "sleep")) {
            List<Long> ranks = sleepers(cli);
            cli.process.destroy();
            assertEquals(List.of(), cli.exitsWith(143).err());
            assertTrue(ranks.stream().allMatch(LaunchTest::isGone));
        }
    }

    private static List<Long> sleepers(Cli cli) throws Exception {
        Cli.await("two ranks", () -> cli.out().size() == 2);
        return cli.out().stream()
                .map(line -> Long.valueOf(line.split(" ", 2)[0]))
                .toList();
    }

    private static void awaitGone(List<Long> pids) throws Exception {
        Cli.await("the end of " + pids, () -> pids.stream().allMatch(LaunchTest::isGone));
    }

    /** An orphan stays a zombie where no init process collects it. */
    private static boolean isGone(long pid) {
        String status = proc(pid, "status");
        return status.isEmpty() || status.contains("State:\tZ");
    }

    private static String proc(long pid, String file) {
        try {
            return new String(Files.readAllBytes(Path.of("/proc", "" + pid, file)), UTF_8);
        } catch (IOException gone) {
            return "";
        }
    }
}
