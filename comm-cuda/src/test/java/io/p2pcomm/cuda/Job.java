package io.p2pcomm.cuda;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.p2pcomm.internal.bootstrap.rendezvous.RendezvousServer;
import io.p2pcomm.testing.Jvms;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.TimeUnit;

/** Ranks as real processes on the test's driver, each with its output in a file. Closing kills those that are left. */
final class Job implements AutoCloseable {
    private static final Duration DEADLINE = Duration.ofSeconds(90);
    private static final String SECRET = "a secret for tests on loopback";

    private final Path folder;
    private final RendezvousServer rendezvous;
    private final List<Process> ranks = new ArrayList<>();

    /**
     * @param settings variables as NAME=VALUE, separated by blanks; as last:NAME=VALUE for the last rank alone
     * @param program what follows {@code java} and its class path
     */
    Job(Path folder, int size, String settings, String... program) throws IOException {
        this.folder = Files.createTempDirectory(folder, "job");
        this.rendezvous = RendezvousServer.start("127.0.0.1", 0, size, SECRET);
        List<String> command = Jvms.core()
                .command(
                        "-Djava.io.tmpdir=" + Files.createDirectory(temporaryFolder()),
                        "-Dp2pcomm.test.gpu=" + TestDriver.REAL);
        command.addAll(List.of(program));
        for (int rank = 0; rank < size; rank++) {
            ProcessBuilder builder = new ProcessBuilder(command)
                    .directory(this.folder.toFile())
                    .redirectErrorStream(true)
                    .redirectOutput(outputFile(rank).toFile());
            describe(builder.environment(), rank, size, settings);
            ranks.add(builder.start());
        }
    }

    /** Runs the named methods of {@link Rank}. */
    static Job of(Path folder, int size, String settings, String steps) throws IOException {
        return new Job(folder, size, settings, Rank.class.getName(), steps);
    }

    private void describe(Map<String, String> environment, int rank, int size, String settings) {
        environment.keySet().removeIf(name -> name.matches("P2PCOMM_.*|STANDIN_(?!COSTS).*"));
        environment.put("P2PCOMM_RANK", Integer.toString(rank));
        environment.put("P2PCOMM_LOCAL_RANK", Integer.toString(rank));
        environment.put("P2PCOMM_WORLD_SIZE", Integer.toString(size));
        environment.put("P2PCOMM_RENDEZVOUS", "127.0.0.1:" + rendezvous.port());
        environment.put("P2PCOMM_SECRET", SECRET);
        environment.put("P2PCOMM_TEST_LOG", "INFO");
        // Empty at first, so that the ranks of every job race to unpack JCuda.
        environment.put("XDG_CACHE_HOME", cacheFolder().toString());
        if (!TestDriver.REAL) {
            environment.put("LD_LIBRARY_PATH", TestDriver.FOLDER.toString());
        }
        for (String given : settings.split(" ", -1)) {
            String setting = given.startsWith("last:") ? rank == size - 1 ? given.substring(5) : "" : given;
            int equals = setting.indexOf('=');
            if (equals > 0) {
                environment.put(setting.substring(0, equals), setting.substring(equals + 1));
            }
        }
    }

    Path cacheFolder() {
        return folder.resolve("cache");
    }

    Path temporaryFolder() {
        return folder.resolve("tmp");
    }

    private Path outputFile(int rank) {
        return folder.resolve("rank" + rank + ".txt");
    }

    Process process(int rank) {
        return ranks.get(rank);
    }

    String output(int rank) throws IOException {
        return Files.readString(outputFile(rank));
    }

    void awaitOutput(int rank, String text) throws IOException, InterruptedException {
        Instant deadline = Instant.now().plus(DEADLINE);
        for (boolean alive = true; !output(rank).contains(text); Thread.sleep(20)) {
            assertTrue(alive && Instant.now().isBefore(deadline), "no \"" + text + "\" in" + allOutput());
            alive = process(rank).isAlive();
        }
    }

    int exitCode(int rank) throws IOException, InterruptedException {
        boolean ended = process(rank).waitFor(DEADLINE.toSeconds(), TimeUnit.SECONDS);
        assertTrue(ended, "rank " + rank + " did not end" + allOutput());
        return process(rank).exitValue();
    }

    void assertSucceeds(int rank) throws IOException, InterruptedException {
        int code = exitCode(rank);
        assertEquals(0, code, allOutput());
    }

    void assertSucceeds() throws IOException, InterruptedException {
        for (int rank = 0; rank < ranks.size(); rank++) {
            assertSucceeds(rank);
        }
    }

    /** Every rank succeeds, and has given back all that it took from the stand-in. */
    void assertEndsClean() throws IOException, InterruptedException {
        assertSucceeds();
        for (int rank = 0; rank < ranks.size(); rank++) {
            assertNothingLeft(rank);
        }
    }

    void assertNothingLeft(int rank) throws IOException {
        assertTrue(TestDriver.REAL || output(rank).contains("left: {}"), output(rank));
    }

    long linesWith(int rank, String text) throws IOException {
        return output(rank).lines().filter(line -> line.contains(text)).count();
    }

    private String allOutput() throws IOException {
        StringBuilder all = new StringBuilder();
        for (int rank = 0; rank < ranks.size(); rank++) {
            all.append("\n--- rank ").append(rank).append('\n').append(output(rank));
        }
        return all.toString();
    }

    @Override
    public void close() {
        ranks.forEach(rank -> rank.destroyForcibly().onExit().join());
        rendezvous.close();
    }
}
