package io.p2pcomm.internal.cli;

import io.p2pcomm.CommOptions;
import io.p2pcomm.P2PComm;
import io.p2pcomm.Rendezvous;
import io.p2pcomm.internal.bootstrap.Job;
import io.p2pcomm.internal.bootstrap.RendezvousServer;
import io.p2pcomm.internal.bootstrap.Secrets;
import io.p2pcomm.internal.bootstrap.Settings;
import io.p2pcomm.internal.cli.bench.Doctor;
import io.p2pcomm.internal.cli.launch.Placement;
import io.p2pcomm.internal.cli.rank.Libc;
import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.ValueLayout;
import java.time.Duration;
import java.util.Map;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.FutureTask;

/** Does in one JVM what launchers and ranks do when they start. The build makes the AOT cache from this run. */
public final class Rehearsal {
    private Rehearsal() {}

    public static void main(String[] args) throws ExecutionException, InterruptedException {
        // The rank is a JVM that only prints its version.
        Main.execute("launch", "-n", "1", "-J-version", "-cp", ".", "None");
        Libc.call("getpid", FunctionDescriptor.of(ValueLayout.JAVA_INT));
        Map<String, String> variables =
                Map.of("P2PCOMM_RANK", "0", "P2PCOMM_WORLD_SIZE", "2", "P2PCOMM_RENDEZVOUS", Placement.LOOPBACK + ":1");
        var _ = Job.fromEnvironment(Settings.resolve(CommOptions.defaults(), variables), variables);

        String secret = Secrets.generate();
        CommOptions options = CommOptions.builder()
                .secret(secret)
                .networkInterface(Placement.LOOPBACK)
                .initTimeout(Duration.ofSeconds(30))
                .operationTimeout(Duration.ofSeconds(30))
                .build();
        try (RendezvousServer server = RendezvousServer.start(Placement.LOOPBACK, 0, 2, secret)) {
            Rendezvous meeting = Rendezvous.at(Placement.LOOPBACK + ":" + server.port());
            FutureTask<Boolean> other = new FutureTask<>(() -> rank(meeting, 1, options));
            Thread.ofPlatform().daemon().start(other);
            System.exit(rank(meeting, 0, options) && other.get() ? 0 : 1);
        }
    }

    private static boolean rank(Rendezvous meeting, int rank, CommOptions options) {
        try (P2PComm comm = P2PComm.join(meeting, rank, 2, options)) {
            return new Doctor(comm, options, _ -> {}).examine();
        }
    }
}
