package io.p2pcomm.testing;

import static org.junit.jupiter.api.Assertions.assertEquals;

import io.p2pcomm.CommBuffer;
import io.p2pcomm.CommOptions;
import io.p2pcomm.DataType;
import io.p2pcomm.Device;
import io.p2pcomm.P2PComm;
import io.p2pcomm.ReduceOp;
import io.p2pcomm.Rendezvous;
import io.p2pcomm.internal.bootstrap.rendezvous.RendezvousServer;
import java.io.File;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.spi.ToolProvider;

/** Starts JVMs on the tests' class path. Starting is most of what those do, so they share an AOT cache. */
public final class Jvms {
    /** The serial one starts soonest. A soak may ask for another, such as G1 or Z. */
    private static final String COLLECTOR = System.getenv().getOrDefault("TEST_COLLECTOR", "Serial");

    /** A folder in which the cache outlasts this JVM. The GPU kit gives one, as it starts a JVM for each test class. */
    private static final String KEPT_FOLDER = System.getProperty("p2pcomm.test.jvms", "");

    private final Path folder;
    private final String classPath;

    /** Makes the cache from a run of a class's {@code main}. */
    public Jvms(Class<?> rehearsal) {
        try {
            if (KEPT_FOLDER.isEmpty()) {
                folder = Files.createTempDirectory("p2pcomm-test-jvms");
                folder.toFile().deleteOnExit();
            } else {
                folder = Files.createDirectories(Path.of(KEPT_FOLDER, rehearsal.getName()));
            }
            classPath = asJars(System.getProperty("java.class.path"));
            if (Files.exists(folder.resolve("cache.aot"))) {
                return;
            }
            List<String> command = java(List.of("-XX:AOTCacheOutput=" + temporary("cache.aot")));
            command.add(rehearsal.getName());
            Path log = temporary("log");
            Process process = new ProcessBuilder(command)
                    .redirectErrorStream(true)
                    .redirectOutput(log.toFile())
                    .start();
            int status = process.onExit().orTimeout(90, TimeUnit.SECONDS).join().exitValue();
            assertEquals(0, status, Files.readString(log));
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    /** For ranks that need no more than comm-core. */
    public static Jvms core() {
        return Core.JVMS;
    }

    /** A command that only lacks the main class and its arguments, and may be added to. */
    public List<String> command(String... options) {
        List<String> all = new ArrayList<>(cacheOptions());
        all.addAll(List.of(options));
        return java(all);
    }

    /** All but the class path, for a JVM that one of these starts. */
    public List<String> options() {
        List<String> all = new ArrayList<>(quickStart());
        all.addAll(cacheOptions());
        return all;
    }

    private List<String> cacheOptions() {
        return List.of("-XX:AOTCache=" + folder.resolve("cache.aot"), "-Xlog:aot*=off,cds*=off");
    }

    private static List<String> quickStart() {
        return List.of(
                "-XX:TieredStopAtLevel=1",
                "-XX:+Use" + COLLECTOR + "GC",
                "-XX:-UsePerfData",
                "--add-modules=ALL-DEFAULT");
    }

    private List<String> java(List<String> options) {
        List<String> command = new ArrayList<>();
        command.add(Path.of(System.getProperty("java.home"), "bin", "java").toString());
        command.addAll(quickStart());
        command.addAll(options);
        command.addAll(List.of("--enable-native-access=ALL-UNNAMED", "-cp", classPath));
        return command;
    }

    /** A cache takes no classes from folders. */
    private String asJars(String path) {
        List<String> jars = new ArrayList<>();
        for (String entry : path.split(File.pathSeparator, -1)) {
            if (entry.endsWith(".jar")) {
                jars.add(entry);
            } else if (!entry.isEmpty()) {
                String jar = temporary(jars.size() + ".jar").toString();
                ToolProvider tool = ToolProvider.findFirst("jar").orElseThrow();
                assertEquals(0, tool.run(System.out, System.err, "-c0f", jar, "-C", entry, "."));
                jars.add(jar);
            }
        }
        return String.join(File.pathSeparator, jars);
    }

    private Path temporary(String name) {
        Path file = folder.resolve(name);
        if (KEPT_FOLDER.isEmpty()) {
            file.toFile().deleteOnExit();
        }
        return file;
    }

    /** What every rank does. */
    public static void main(String[] arguments) {
        String secret = "a secret for the rehearsal";
        CommOptions options = CommOptions.builder().secret(secret).build();
        try (RendezvousServer server = RendezvousServer.start("127.0.0.1", 0, 2, secret)) {
            Rendezvous meeting = Rendezvous.at("127.0.0.1:" + server.port());
            var other = CompletableFuture.runAsync(
                    () -> rehearse(P2PComm.join(meeting, 1, 2, options)), Thread.ofPlatform()::start);
            rehearse(P2PComm.join(meeting, 0, 2, options));
            other.join();
        }
    }

    private static void rehearse(P2PComm comm) {
        try (comm;
                CommBuffer values = comm.allocate(DataType.INT64, 40_000, Device.CPU)) {
            comm.allreduceAsync(values, values, ReduceOp.SUM).await();
            comm.allgather(1L);
            comm.barrier();
        }
    }

    private static final class Core {
        static final Jvms JVMS = new Jvms(Jvms.class);
    }
}
