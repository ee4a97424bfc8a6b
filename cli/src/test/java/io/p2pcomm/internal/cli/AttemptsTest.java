package io.p2pcomm.internal.cli;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertLinesMatch;
import static org.junit.jupiter.api.Assertions.assertNotEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.p2pcomm.testing.Ports;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledOnOs;
import org.junit.jupiter.api.condition.OS;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.api.parallel.Execution;
import org.junit.jupiter.api.parallel.ExecutionMode;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Restarts, replacements, and jobs of several launchers. */
@Tag("slow")
@EnabledOnOs(OS.LINUX)
@Execution(ExecutionMode.CONCURRENT)
class AttemptsTest {
    private static final Map<String, String> IMPATIENT = Map.of("P2PCOMM_PEER_TIMEOUT", "4s");
    private static final String NO_LOGGING = "-J-Dslf4j.provider=org.slf4j.helpers.NOP_FallbackServiceProvider";
    private static final List<String> REGROWN = List.of("0 of 3 began as 1", "1 of 3 began as 2", "2 of 3 began as 0");

    @TempDir
    Path folder;

    private int port;

    @BeforeEach
    void choosePort() throws IOException {
        port = Ports.reserve();
    }

    @Test
    void aJobIsStartedAgainUntilItSucceeds() throws Exception {
        try (Cli cli = start("launch -n 2 --max-restarts 3 -cp . sample.Worker fail-until 1 2")) {
            assertEquals(List.of("0 0 [2, 2]", "1 1 [2, 2]"), cli.exitsWith(0).sortedOut());
            assertEquals(
                    List.of(
                            "p2pcomm: rank 1 failed first: exit status 5; restart 1 of 3",
                            "p2pcomm: rank 1 failed first: exit status 5; restart 2 of 3"),
                    cli.err());
        }
    }

    @Test
    void theLastFailureIsTheJobs() throws Exception {
        try (Cli cli = start("launch -n 1 --max-restarts 1 -cp . sample.Worker fail-until 0 2")) {
            assertLinesMatch(
                    List.of(".*restart 1 of 1", "p2pcomm: rank 0 failed first: exit status 5"),
                    cli.exitsWith(5).err());
        }
    }

    @ParameterizedTest
    @ValueSource(ints = {0, 2})
    void unevenHostsRestartTogether(int culprit) throws Exception {
        String rest = " --max-restarts 2 -cp . sample.Worker fail-until " + culprit + " 1";
        try (Cli second = host(1, "launch", "-n 2" + rest);
                Cli first = host(0, "launch", "-n 1" + rest)) {
            assertEquals(List.of("0 0 [1, 1, 1]"), first.exitsWith(0).out());
            assertEquals(
                    List.of("1 0 [1, 1, 1]", "2 1 [1, 1, 1]"),
                    second.exitsWith(0).sortedOut());
        }
    }

    @Test
    void aLauncherThatItsSchedulerRestartsJoinsTheNextAttempt() throws Exception {
        String options = "-n 1 --max-restarts 1 -cp . sample.Worker ";
        try (Cli first = host(0, "launch", options + "fail-until -1 0")) {
            try (Cli lost = host(1, "launch", options + "save 0")) {
                Cli.await("its rank", () -> !lost.out().isEmpty());
                lost.process.destroyForcibly();
            }
            try (Cli second = host(1, "launch", options + "fail-until -1 0")) {
                assertEquals(List.of("1 0 [1, 1]"), second.exitsWith(0).out());
                assertEquals(List.of("0 0 [1, 1]"), first.exitsWith(0).out());
            }
        }
    }

    @Test
    void hostsThatDisagreeOnRestartsSaySo() throws Exception {
        try (Cli second = host(1, "launch", "-n 1 --max-restarts 2 -cp . None");
                Cli first = host(0, "launch", "-n 1 -cp . None")) {
            for (Cli cli : List.of(first, second)) {
                assertLinesMatch(
                        List.of(".*--max-restarts .* 0 on host 0 and 2 on host 1"),
                        cli.exitsWith(1).err());
            }
        }
    }

    @Test
    void allgatherRunsAcrossUnevenHosts() throws Exception {
        for (int rank = 0; rank < 3; rank++) {
            Files.writeString(folder.resolve("in-" + rank), "<" + rank + ">");
        }
        String files = " --input in-{rank} --output out-{rank}";
        try (Cli second = host(1, "allgather", "-n 1" + files);
                Cli first = host(0, "allgather", "-n 2" + files)) {
            first.exitsWith(0);
            second.exitsWith(0);
            assertEquals("<0><1><2>", Files.readString(folder.resolve("out-2")));
        }
    }

    @ParameterizedTest
    @ValueSource(strings = {"KILL", "STOP"})
    void aLostRankIsReplaced(String signal) throws Exception {
        String[] words = ("launch -n 3 --replace 1 " + NO_LOGGING + " -cp . sample.Worker regrow " + signal + " 3")
                .split(" ", -1);
        try (Cli cli = Cli.start(folder, IMPATIENT, words)) {
            assertEquals(REGROWN, cli.exitsWith(0).sortedOut());
            assertEquals(
                    signal.equals("STOP"),
                    cli.err().toString().contains("killing rank 0, which the others have given up"));
        }
    }

    @ParameterizedTest
    @ValueSource(ints = {2, 3})
    void aRankThatIsAloneOnItsHostIsKilledAndReplacedAndEndedIfNotNeeded(int wanted) throws Exception {
        String rest = " --replace 1 --nnodes 2 --master-addr 127.0.0.1 --master-port " + port
                + " -cp . sample.Worker regrow STOP " + wanted;
        try (Cli second = Cli.start(folder, IMPATIENT, ("launch -n 2 --node-rank 1" + rest).split(" ", -1));
                Cli first = Cli.start(folder, IMPATIENT, ("launch -n 1 --node-rank 0" + rest).split(" ", -1))) {
            assertEquals(2, second.exitsWith(0).out().size());
            assertEquals(
                    wanted == 3 ? REGROWN.subList(2, 3) : List.of(),
                    first.exitsWith(0).out());
        }
    }

    @Test
    void aReplacementThatNobodyTakesInIsEndedWithTheJob() throws Exception {
        try (Cli cli = start("launch -n 3 --replace 2 -cp . sample.Worker regrow KILL 2")) {
            assertEquals(
                    List.of("0 of 2 began as 1", "1 of 2 began as 2"),
                    cli.exitsWith(0).sortedOut());
        }
    }

    @Test
    void withNoSurvivorNothingIsReplaced() throws Exception {
        try (Cli cli = start("launch -n 1 --replace 2 -cp . sample.Worker fail-until 0 1")) {
            assertEquals(
                    List.of("p2pcomm: rank 0 failed first: exit status 5"),
                    cli.exitsWith(5).err());
        }
    }

    @Test
    void replacementsOnSeveralHostsNeverBeginTheJobAnew() throws Exception {
        String rest = "--replace 1 -cp . sample.Worker die-together";
        try (Cli second = host(1, "launch -n 1", rest);
                Cli first = host(0, "launch -n 1", rest)) {
            for (Cli launcher : List.of(first, second)) {
                assertTrue(launcher.process.waitFor(Cli.DEADLINE));
                assertNotEquals(0, launcher.process.exitValue());
                assertEquals(List.of("began"), launcher.out());
            }
        }
    }

    private Cli host(int number, String command, String rest) throws IOException {
        return start(command + " --nnodes 2 --node-rank " + number + " --master-addr 127.0.0.1 --master-port " + port
                + " " + rest);
    }

    private Cli start(String words) throws IOException {
        return Cli.start(folder, words.split(" ", -1));
    }
}
