package io.p2pcomm.internal.cli.launch;

import io.p2pcomm.CommException;
import io.p2pcomm.internal.bootstrap.config.Secrets;
import io.p2pcomm.internal.bootstrap.rendezvous.RendezvousServer;
import io.p2pcomm.internal.cli.rank.RankProperties;
import java.io.IOException;
import java.util.List;
import java.util.Map;

/** Runs this host's ranks of a job, and on host 0 the rendezvous at which all of them meet. */
public record HostLauncher(RankCommand jvm, RankProperties properties, Placement placement, boolean keepGoing) {
    /** Loads and links what hosting a rendezvous takes. */
    public static void warmUp() {
        try {
            RendezvousServer.start(Placement.LOOPBACK, 0, 1, Secrets.generate()).close();
        } catch (CommException | IllegalArgumentException e) {
            // If the job's own rendezvous has the same trouble, it says so.
        }
    }

    /** Returns the exit status once every rank has ended. */
    public int run(JobOutput output) throws IOException, InterruptedException {
        boolean given = !System.getenv().getOrDefault("P2PCOMM_SECRET", "").isBlank();
        String secret = given || placement.hosts() > 1 ? Secrets.fromEnvironmentOrHome() : Secrets.generate();
        if (placement.host() > 0) {
            return supervise(output, placement.masterPort(), secret);
        }
        try (RendezvousServer server =
                RendezvousServer.start(placement.masterHost(), placement.masterPort(), placement.worldSize(), secret)) {
            return supervise(output, server.port(), secret);
        }
    }

    private int supervise(JobOutput output, int port, String secret) throws IOException, InterruptedException {
        for (int local = 0; local < placement.ranksPerHost(); local++) {
            output.openLog(placement.rank(local));
            properties.createLogFile(placement.rank(local));
        }
        Supervisor supervisor = new Supervisor(output);
        Runtime.getRuntime().addShutdownHook(new Thread(supervisor::cancel, "p2pcomm-cancel"));
        for (int local = 0; local < placement.ranksPerHost(); local++) {
            int localRank = local;
            int rank = placement.rank(local);
            List<String> command = jvm.command(properties.options(rank, true), placement.ranksPerHost());
            supervisor.start(rank, command, environment -> describeJob(environment, localRank, port, secret));
        }
        int status = supervisor.await(keepGoing);
        if (status == 0 && System.out.checkError()) {
            throw new IOException("could not write all of the ranks' output to standard output");
        }
        return status;
    }

    private void describeJob(Map<String, String> environment, int localRank, int port, String secret) {
        String host = placement.masterHost();
        environment.remove("P2PCOMM_SELF");
        environment.remove("P2PCOMM_PEERS");
        environment.put("P2PCOMM_RANK", Integer.toString(placement.rank(localRank)));
        environment.put("P2PCOMM_WORLD_SIZE", Integer.toString(placement.worldSize()));
        environment.put("P2PCOMM_LOCAL_RANK", Integer.toString(localRank));
        environment.put("P2PCOMM_RENDEZVOUS", (host.contains(":") ? "[" + host + "]" : host) + ":" + port);
        environment.put("P2PCOMM_SECRET", secret);
    }
}
