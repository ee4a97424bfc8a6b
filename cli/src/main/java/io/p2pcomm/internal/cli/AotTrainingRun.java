package io.p2pcomm.internal.cli;

import io.p2pcomm.CommOptions;
import io.p2pcomm.LocalJob;
import io.p2pcomm.P2PComm;
import io.p2pcomm.Rendezvous;
import io.p2pcomm.internal.bootstrap.Job;
import io.p2pcomm.internal.bootstrap.config.Secrets;
import io.p2pcomm.internal.bootstrap.config.Settings;
import io.p2pcomm.internal.bootstrap.rendezvous.RendezvousServer;
import io.p2pcomm.internal.cli.bench.Doctor;
import io.p2pcomm.internal.cli.bench.Workout;
import io.p2pcomm.internal.cli.launch.Placement;
import io.p2pcomm.internal.cli.rank.Libc;
import java.io.IOException;
import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.ValueLayout;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Map;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.FutureTask;
import java.util.spi.ToolProvider;

/** Does in one JVM what launchers and ranks do. The build makes the AOT cache from this run. */
public final class AotTrainingRun {
    private static final Duration TIMEOUT = Duration.ofSeconds(60);

    /** With the constructs that most programs have, each of which is a part of the compiler to load. */
    private static final String SOURCE = """
            import io.p2pcomm.*;
            class Sample {
                record Pair(int rank, java.util.List<String> words) {}
                public static void main(String[] args) {
                    try (P2PComm comm = P2PComm.fromEnvironment()) {
                        for (String word : args) {
                            int size = switch (word) { case "" -> 0; default -> comm.worldSize(); };
                            java.util.Arrays.setAll(new long[size], i -> i + comm.rank());
                            System.out.printf("%d " + word, size);
                        }
                    }
                }
            }
            """;

    private AotTrainingRun() {}

    /** Takes a folder that it may write to. */
    public static void main(String[] args) throws ExecutionException, InterruptedException, IOException {
        // The rank is a JVM that only prints its version.
        Main.execute("launch", "-n", "1", "-J-version", "-cp", ".", "None");
        Libc.call("getpid", FunctionDescriptor.of(ValueLayout.JAVA_INT));
        Map<String, String> variables =
                Map.of("P2PCOMM_RANK", "0", "P2PCOMM_WORLD_SIZE", "2", "P2PCOMM_RENDEZVOUS", Placement.LOOPBACK + ":1");
        var _ = Job.fromEnvironment(Settings.resolve(CommOptions.defaults(), variables), variables);

        boolean sound = joinAndExamine();
        LocalJob.run(2, LocalJob.Network.LOOPBACK, options().build(), comm -> Workout.run(comm, 18));
        CommOptions overTcp = options().transport(CommOptions.Transport.TCP).build();
        LocalJob.run(2, LocalJob.Network.LOOPBACK, overTcp, comm -> Workout.run(comm, 9));
        System.exit(sound && compile(Path.of(args[0])) ? 0 : 1);
    }

    private static CommOptions.Builder options() {
        return CommOptions.builder()
                .networkInterface(Placement.LOOPBACK)
                .initTimeout(TIMEOUT)
                .operationTimeout(TIMEOUT);
    }

    private static boolean joinAndExamine() throws ExecutionException, InterruptedException {
        String secret = Secrets.generate();
        CommOptions options = options().secret(secret).build();
        try (RendezvousServer server = RendezvousServer.start(Placement.LOOPBACK, 0, 2, secret)) {
            Rendezvous meeting = Rendezvous.at(Placement.LOOPBACK + ":" + server.port());
            FutureTask<Boolean> other = new FutureTask<>(() -> rank(meeting, 1, options));
            Thread.ofPlatform().daemon().start(other);
            return rank(meeting, 0, options) && other.get();
        }
    }

    private static boolean rank(Rendezvous meeting, int rank, CommOptions options) {
        try (P2PComm comm = P2PComm.join(meeting, rank, 2, options)) {
            return new Doctor(comm, options, _ -> {}).examine();
        }
    }

    /** As each rank of a program that is a source file does. */
    private static boolean compile(Path folder) throws IOException {
        Path file = Files.writeString(folder.resolve("Sample.java"), SOURCE);
        return ToolProvider.findFirst("javac").orElseThrow().run(System.out, System.err, "-proc:none", file.toString())
                == 0;
    }
}
