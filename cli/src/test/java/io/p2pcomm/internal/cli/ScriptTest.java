package io.p2pcomm.internal.cli;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertLinesMatch;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.PosixFilePermissions;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledOnOs;
import org.junit.jupiter.api.condition.OS;
import org.junit.jupiter.api.io.TempDir;

/** When scripts/p2pcomm builds, in a checkout whose Maven and whose command are small scripts. */
@EnabledOnOs(OS.LINUX)
class ScriptTest {
    @TempDir
    Path folder;

    private Path checkout;

    @BeforeEach
    void makeCheckout() throws IOException {
        checkout = folder.resolve("a checkout");
        for (String script : List.of("scripts/p2pcomm", "scripts/build.sh")) {
            executable(checkout.resolve(script), Files.readString(Path.of("..", script)));
        }
        for (String file : List.of(
                "pom.xml",
                "cli/pom.xml",
                "comm-core/pom.xml",
                "comm-core/src/main/A.java",
                "comm-core/src/build/B.java")) {
            executable(checkout.resolve(file), "");
        }
        executable(folder.resolve("bin/mvn"), """
                #!/bin/sh
                echo built >>"$HOME/builds"
                echo "from Maven"
                sleep 0.2
                test ! -e "$HOME/broken"
                """);
        executable(folder.resolve("command"), """
                #!/bin/sh
                echo "$1"
                test "$1" != stay || exec sleep 100
                """);
        executable(checkout.resolve("cli/src/main/sh/assemble"), """
                #!/bin/sh
                mkdir -p "$1/bin" && cp "$HOME/command" "$1/bin/p2pcomm"
                """);
        Files.createSymbolicLink(folder.resolve("bin/link"), Path.of("../a checkout/scripts/p2pcomm"));
    }

    @Test
    void copiesThatStartTogetherBuildOnceAndQuietly() throws Exception {
        List<Cli> copies = new ArrayList<>();
        for (int i = 0; i < 4; i++) {
            copies.add(start("two words"));
        }
        for (Cli copy : copies) {
            assertEquals(List.of("two words"), copy.exitsWith(0).out());
        }
        assertEquals(List.of(), start("again").exitsWith(0).err());
        assertEquals(1, Files.readAllLines(folder.resolve("builds")).size());
    }

    @Test
    void aChangeBuildsAgainAndSparesTheBuildOfARunningJob() throws Exception {
        try (Cli job = start("stay")) {
            Cli.await("the job", () -> !job.out().isEmpty());
            Files.writeString(checkout.resolve("comm-core/src/main/A.java"), "changed");
            start("second").exitsWith(0);
            Files.delete(checkout.resolve("comm-core/src/main/A.java"));
            start("third").exitsWith(0);

            assertEquals(3, Files.readAllLines(folder.resolve("builds")).size());
            try (Stream<Path> kept = Files.list(checkout.resolve("target/run"))) {
                assertEquals(2, kept.filter(Files::isDirectory).count());
            }
        }
    }

    @Test
    void aFailedBuildIsShownAndTriedAgain() throws Exception {
        Path broken = Files.createFile(folder.resolve("broken"));
        assertLinesMatch(
                List.of("p2pcomm: building.*", "from Maven", "p2pcomm: the build failed"),
                start("x").exitsWith(1).err());
        Files.delete(broken);
        assertEquals(List.of("x"), start("x").exitsWith(0).out());
    }

    @Test
    void anOlderJdkIsRefused() throws Exception {
        executable(folder.resolve("jdk/bin/javac"), "");
        executable(folder.resolve("jdk/release"), "JAVA_VERSION=\"17.0.15\"\n");
        Cli cli = new Cli(folder, Map.of("P2PCOMM_JAVA_HOME", "jdk"), List.of(folder + "/bin/link"));
        assertLinesMatch(
                List.of("p2pcomm: .* not a JDK 25 or later"), cli.exitsWith(1).err());
    }

    private Cli start(String argument) throws IOException {
        Map<String, String> environment =
                Map.of("PATH", folder + "/bin:" + System.getenv("PATH"), "JAVA_HOME", System.getProperty("java.home"));
        return new Cli(folder, environment, List.of(folder + "/bin/link", argument));
    }

    private static void executable(Path file, String text) throws IOException {
        Files.createDirectories(file.getParent());
        Files.setPosixFilePermissions(Files.writeString(file, text), PosixFilePermissions.fromString("rwx------"));
    }
}
