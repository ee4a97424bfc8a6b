package io.p2pcomm.internal.cli;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertLinesMatch;
import static org.junit.jupiter.api.Assertions.assertTrue;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import io.p2pcomm.testing.Ports;
import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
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

/** The start script and the launcher in the environments that containers and clusters give them. */
@Tag("slow")
@EnabledOnOs(OS.LINUX)
@Execution(ExecutionMode.CONCURRENT)
class EnvironmentTest {
    @TempDir
    Path folder;

    /** Lays out the real start script with the tests' class path. Commands call it as {@code p2pcomm}. */
    @BeforeEach
    void install() throws IOException {
        Path lib = Files.createDirectories(folder.resolve("lib"));
        Files.createDirectories(folder.resolve("bin"));
        assertTrue(Files.copy(Path.of("src/main/sh/p2pcomm"), folder.resolve("bin/p2pcomm"))
                .toFile()
                .setExecutable(true));
        List<String> entries = new ArrayList<>();
        for (String entry : System.getProperty("java.class.path").split(File.pathSeparator, -1)) {
            entries.add(lib.relativize(Path.of(entry).toAbsolutePath()).toString());
        }
        Files.write(lib.resolve("classpath"), entries);
    }

    @Test
    void ranksGetTheirShareOfTheCoresTheCollectorAndTheirOwnNumber() throws Exception {
        assertLinesMatch(List.of("3 r0 G1.*", "3 r1 G1.*"), run("""
                export JAVA_TOOL_OPTIONS='-XX:+UseG1GC -XX:ActiveProcessorCount=7'
                p2pcomm launch -n 2 '-J-Down=r{rank}' -cp . sample.Worker describe
                """));
    }

    @Test
    void parallelStreamsGetARanksShareOfTheCoresUnlessTheUserHasChosen() throws Exception {
        assertEquals(List.of("3", "3", "5", "5", "6", "6"), run("""
                export JAVA_TOOL_OPTIONS=-XX:ActiveProcessorCount=8
                p2pcomm launch -n 2 -cp . sample.Worker pool
                p2pcomm launch -n 2 -J-XX:ActiveProcessorCount=6 -cp . sample.Worker pool
                JAVA_TOOL_OPTIONS+=' -Djava.util.concurrent.ForkJoinPool.common.parallelism=6'
                p2pcomm launch -n 2 -cp . sample.Worker pool
                """));
    }

    @Test
    void theUsersThreadCountWins() throws Exception {
        assertLinesMatch(List.of("37 .*"), run("OMP_NUM_THREADS=37 p2pcomm launch -n 1 -cp . sample.Worker describe"));
    }

    @Test
    void runGivesTheRankTheOptionsOfTheVariables() throws Exception {
        assertLinesMatch(List.of("null r0 PS .*"), run("""
                JDK_JAVA_OPTIONS=-XX:+UseParallelGC p2pcomm run '-J-Down=r{rank}' -cp . sample.Worker describe
                """));
    }

    @ParameterizedTest
    @ValueSource(strings = {"", "LC_ALL=C", "LANG=xx_XX.UTF-8"})
    void pathsOutsideAsciiNeedNoLocale(String locale) throws Exception {
        assertEquals(List.of("found", "found"), run("""
                name=$'donn\\xc3\\xa9es'
                echo found >"$name"
                %1$s p2pcomm launch -n 1 -cp . sample.Worker copy "$name"
                %1$s p2pcomm run -cp . sample.Worker copy "$name"
                rm "$name"
                """.formatted(locale)));
    }

    @Test
    void aJobOnOneHostNeedsNoHomeNoInputAndNoVariables() throws Exception {
        assertEquals(List.of("0/2 [0, 1] []", "1/2 [0, 1] []"), run("""
                env -i "P2PCOMM_JAVA_HOME=$P2PCOMM_JAVA_HOME" P2PCOMM_CUDA=off \\
                  bin/p2pcomm launch -n 2 -cp . sample.Rank echo <&-
                """));
    }

    @Test
    void aSecretMayBeMountedAsKubernetesDoesIt() throws Exception {
        assumeTrue(new ProcessBuilder("bash", "-c", "unshare -rm true").start().waitFor() == 0, "needs a namespace");
        assertEquals(List.of("0/2 [0, 0] []"), run("""
                mkdir .p2pcomm
                unshare -rm bash -ec '
                  mount -t tmpfs tmpfs .p2pcomm
                  echo mounted >.p2pcomm/..data
                  chmod 644 .p2pcomm/..data
                  ln -s ..data .p2pcomm/secret
                  mount -o remount,ro,bind .p2pcomm
                  p2pcomm launch -n 1 --nnodes 2 --node-rank 0 --master-addr 127.0.0.1 --master-port %1$d \\
                    -cp . sample.Rank echo' &
                P2PCOMM_SECRET=mounted p2pcomm launch -n 1 --nnodes 2 --node-rank 1 --master-addr 127.0.0.1 \\
                  --master-port %1$d -cp . sample.Rank echo >/dev/null
                wait $!
                """.formatted(Ports.reserve())));
    }

    /** Runs a script with no locale, and returns its output, sorted. */
    private List<String> run(String script) throws IOException, InterruptedException {
        Map<String, String> variables = Map.of(
                "PATH",
                folder.resolve("bin") + ":" + System.getenv("PATH"),
                "P2PCOMM_JAVA_HOME",
                System.getProperty("java.home"));
        String clean = "unset LANG OMP_NUM_THREADS \"${!LC_@}\"\n";
        try (Cli cli = new Cli(folder, variables, List.of("bash", "-ec", clean + script))) {
            return cli.exitsWith(0).sortedOut();
        }
    }
}
