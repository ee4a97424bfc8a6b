package io.p2pcomm.internal.cli;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertLinesMatch;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledOnOs;
import org.junit.jupiter.api.condition.OS;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.api.parallel.Execution;
import org.junit.jupiter.api.parallel.ExecutionMode;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** What signals and failures do to ranks and to their children. */
@Tag("slow")
@EnabledOnOs(OS.LINUX)
@Execution(ExecutionMode.CONCURRENT)
class JobEndingTest {
    @TempDir
    Path folder;

    @Test
    void afterSigtermRanksHaveLongerThanAfterAFailureAndAreNotRestarted() throws Exception {
        try (Cli cli = launch("--max-restarts=1", "sample.Worker", "save", "4000")) {
            ready(cli);
            cli.process.destroy();
            assertEquals(List.of(), cli.exitsWith(143).err());
            assertLinesMatch(List.of("ready.*", "ready.*", "saved 0", "saved 1"), cli.sortedOut());
        }
    }

    @Test
    void aRankThatOutlastsTheGraceIsKilledAndNamed() throws Exception {
        try (Cli cli = launch("--grace=2s", "sample.Worker", "save", "20000")) {
            ready(cli);
            cli.process.destroy();
            assertLinesMatch(
                    List.of("p2pcomm: rank 1 was killed.*--grace.*"),
                    cli.exitsWith(143).err());
        }
    }

    @Test
    void sigusr1ReachesAHandlerAndEndsNobody() throws Exception {
        try (Cli cli = launch("sample.Worker", "await-warning")) {
            List<Long> ranks = ready(cli);
            signal("USR1", cli.process.pid());
            Cli.await("the handler", () -> cli.out().contains("warned"));
            // Slurm can also signal each process.
            for (long rank : ranks) {
                signal("USR1", rank);
            }
            Files.createFile(folder.resolve("go"));
            assertEquals(List.of(), cli.exitsWith(0).err());
        }
    }

    @ParameterizedTest
    @ValueSource(strings = {"failure", "TERM", "KILL"})
    void childrenEndWithTheJobEvenIfOrphanedAndDeafToSigterm(String ending) throws Exception {
        try (Cli cli = launch("--grace=1s", "sample.Worker", "start-children")) {
            List<Long> children = ready(cli);
            assertEquals(4, children.stream().filter(JobEndingTest::isRunning).count());
            if (ending.equals("failure")) {
                Files.createFile(folder.resolve("go"));
            } else {
                signal(ending, cli.process.pid());
            }
            Cli.await("the end of " + children, () -> children.stream().noneMatch(JobEndingTest::isRunning));
        }
    }

    @Test
    void aSigkillGetsAHintIfTheHeapsExceedTheMemory() throws Exception {
        try (Cli cli = launch("-J-XX:MaxRAMPercentage=60", "sample.Worker", "save", "0")) {
            signal("KILL", ready(cli).getFirst());
            assertLinesMatch(
                    List.of("p2pcomm: .*memory ran out.*-J-Xmx\\d+m", "p2pcomm: rank . failed first: .*SIGKILL.*"),
                    cli.exitsWith(137).err());
        }
    }

    @Test
    void aProgressBarShowsInAPipeAndInTheLogWhileItRuns() throws Exception {
        try (Cli cli = launch("--log-dir=logs", "sample.Worker", "draw")) {
            Cli.await(
                    "both bars",
                    () -> cli.out().stream().filter("step 1"::equals).count() == 2);
            Cli.await(
                    "the log",
                    () -> Files.readString(folder.resolve("logs/rank-1.log")).contains("step 1"));
            Files.createFile(folder.resolve("go"));
            cli.exitsWith(0);
        }
    }

    private Cli launch(String... words) throws IOException {
        return Cli.start(
                folder,
                Stream.concat(Stream.of("launch", "-n", "2", "-cp", "."), Stream.of(words))
                        .toArray(String[]::new));
    }

    /** Waits for both ranks, and returns the process ids that they print. */
    private static List<Long> ready(Cli cli) throws Exception {
        Cli.await("two ranks", () -> cli.out().size() == 2);
        return cli.out().stream()
                .flatMap(line -> Stream.of(line.split(" ", -1)).skip(1))
                .map(Long::valueOf)
                .toList();
    }

    private static void signal(String name, long pid) throws IOException, InterruptedException {
        assertEquals(
                0,
                new ProcessBuilder("bash", "-c", "kill -$0 $1", name, "" + pid)
                        .start()
                        .waitFor());
    }

    /** A zombie has no command. */
    private static boolean isRunning(long pid) {
        return ProcessHandle.of(pid)
                .flatMap(process -> process.info().command())
                .isPresent();
    }
}
