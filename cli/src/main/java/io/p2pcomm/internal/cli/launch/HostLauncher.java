package io.p2pcomm.internal.cli.launch;

import io.p2pcomm.CommException;
import io.p2pcomm.Rendezvous;
import io.p2pcomm.internal.bootstrap.Job;
import io.p2pcomm.internal.bootstrap.config.Secrets;
import io.p2pcomm.internal.bootstrap.rendezvous.RendezvousServer;
import io.p2pcomm.internal.cli.launch.LauncherGroup.Share;
import io.p2pcomm.internal.cli.launch.Supervisor.Outcome;
import io.p2pcomm.internal.cli.rank.RankProperties;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/** Runs this host's ranks of a job, attempt after attempt, and on host 0 the rendezvous at which all of them meet. */
public final class HostLauncher {
    private final RankCommand jvm;
    private final RankProperties properties;
    private final Placement placement;
    private final FailurePolicy policy;
    private final JobOutput output;
    private final Cancellation cancellation;
    private final String secret;

    /** The present attempt's ranks, for the threads of signals. Null before, between and after attempts. */
    private volatile @Nullable LocalRanks current;

    /** Starts nothing yet. */
    public HostLauncher(
            RankCommand jvm, RankProperties properties, Placement placement, FailurePolicy policy, JobOutput output) {
        this.jvm = jvm;
        this.properties = properties;
        this.placement = placement;
        this.policy = policy;
        this.output = output;
        this.cancellation = new Cancellation(policy);
        boolean given = !System.getenv().getOrDefault("P2PCOMM_SECRET", "").isBlank();
        this.secret = given || placement.hosts() > 1 ? Secrets.fromEnvironmentOrHome() : Secrets.generate();
    }

    /** Loads and links what hosting a rendezvous takes. */
    public static void warmUp() {
        try {
            RendezvousServer.start(Placement.LOOPBACK, 0, 1, Secrets.generate()).close();
        } catch (CommException | IllegalArgumentException e) {
            // If the job's own rendezvous has the same trouble, it says so.
        }
    }

    /** Returns the exit status once every rank has ended. */
    public int run() throws IOException, InterruptedException {
        requireWorldSize(placement.ranks());
        try (Signals signals = new Signals()) {
            List.of("TERM", "INT", "HUP").forEach(name -> signals.on(name, this::cancel));
            signals.on("USR1", this::forward);
            Optional<FailureAttribution> failure = runAttempts();
            output.endLine();
            boolean delivered = output.checkDelivered();
            if (cancellation.isRequested()) {
                return cancellation.status();
            }
            failure.ifPresent(verdict -> output.say(verdict.message()));
            return failure.map(FailureAttribution::status).orElse(delivered ? 0 : 1);
        }
    }

    /** Returns the failure of the last attempt, if it had one. */
    private Optional<FailureAttribution> runAttempts() throws IOException, InterruptedException {
        for (int restarts = 0; ; restarts++) {
            try (LauncherGroup group = LauncherGroup.meet(placement, policy, restarts, secret)) {
                restarts = group.share().restartCount();
                Outcome outcome = attempt(group);
                if (cancellation.isRequested() || restarts >= policy.maxRestarts() || !needsRestart(group, outcome)) {
                    return outcome.failure();
                }
                output.say(outcome.failure().orElse(Supervisor.FAILED_ELSEWHERE).message() + "; restart "
                        + (restarts + 1) + " of " + policy.maxRestarts());
            }
        }
    }

    /** All launchers come to the same answer. Where ranks keep going, one that has finished has done the job's work. */
    private boolean needsRestart(LauncherGroup group, Outcome outcome) throws InterruptedException {
        if (policy.keepGoing()) {
            return group.count(outcome.anyFinished()) <= 0 && !outcome.anyFinished();
        }
        if (outcome.failure().isPresent()) {
            group.reportFailure();
        }
        return group.count(outcome.failure().isPresent()) != 0;
    }

    private Outcome attempt(LauncherGroup group) throws IOException, InterruptedException {
        Share share = group.share();
        requireWorldSize(share.worldSize());
        for (int local = 0; local < placement.ranks(); local++) {
            output.openLog(share.firstRank() + local);
            properties.createLogFile(share.firstRank() + local);
        }
        try (RendezvousServer server = placement.host() > 0
                        ? null
                        : RendezvousServer.start(
                                placement.masterHost(), placement.masterPort(), share.worldSize(), secret);
                LocalRanks ranks = new LocalRanks(output, group)) {
            current = ranks;
            if (server != null && policy.replacements() > 0) {
                server.serveOnce();
            }
            String rendezvous = placement.masterAddress(server == null ? placement.masterPort() : server.port());
            Replacements.RankStarter starter =
                    rank -> ranks.start(rank, channel -> process(rank, share, rendezvous, channel));
            for (int local = 0; local < placement.ranks() && !cancellation.isRequested(); local++) {
                var _ = starter.start(share.firstRank() + local);
            }
            Replacements replacements = new Replacements(ranks, group, starter, output, policy.replacements());
            Supervisor supervisor = new Supervisor(ranks, group, policy, cancellation, output, replacements);
            Outcome outcome = supervisor.await();
            if (supervisor.sawKillFromOutside() && !cancellation.isRequested()) {
                HeapHint.onThisHost(placement.ranks(), jvm.usersOptions()).ifPresent(output::say);
            }
            return outcome;
        } finally {
            current = null;
        }
    }

    private ProcessBuilder process(int rank, Share share, String rendezvous, List<String> channelOptions) {
        List<String> options = new ArrayList<>(properties.options(rank, true));
        options.addAll(channelOptions);
        ProcessBuilder process = new ProcessBuilder(jvm.command(rank, options, placement.ranks()));
        Map<String, String> environment = process.environment();
        environment.putAll(JavaOptionVariables.forRanks());
        environment.putAll(jvm.variables());
        environment.remove("P2PCOMM_SELF");
        environment.remove("P2PCOMM_PEERS");
        environment.put("P2PCOMM_RANK", Integer.toString(rank));
        environment.put("P2PCOMM_WORLD_SIZE", Integer.toString(share.worldSize()));
        environment.put("P2PCOMM_LOCAL_RANK", Integer.toString(rank - share.firstRank()));
        environment.put("P2PCOMM_RENDEZVOUS", rendezvous);
        environment.put("P2PCOMM_SECRET", secret);
        environment.put("P2PCOMM_RESTART_COUNT", Integer.toString(share.restartCount()));
        // Not for programs: it tells comm-djl's fit() whether the job outlives a lost rank.
        environment.put("P2PCOMM_KEEP_GOING", Boolean.toString(policy.keepGoing()));
        environment.put("P2PCOMM_RUN_ID", Long.toHexString(share.runId()));
        String usersId = environment.getOrDefault("P2PCOMM_JOB_ID", "").strip();
        if (!usersId.isEmpty() && share.restartCount() > 0 && placement.hosts() > 1) {
            // A host that was cut off may still have ranks of an earlier attempt, which dial the same address.
            environment.put("P2PCOMM_JOB_ID", usersId + "+restart-" + share.restartCount());
        }
        if (environment.getOrDefault("OMP_NUM_THREADS", "").isBlank()) {
            environment.put("OMP_NUM_THREADS", Integer.toString(RankCommand.coresForEach(placement.ranks())));
        }
        return process;
    }

    /** Refuses too large a job before a process is started for it. Making a {@link Job} opens nothing. */
    private static void requireWorldSize(int ranks) {
        var _ = Job.of(Rendezvous.at(Placement.LOOPBACK + ":1"), 0, ranks);
    }

    /** With no rank to wait for, the main thread may be waiting for other launchers, or for a reader of its output. */
    private void cancel(int signal) {
        boolean insists = cancellation.request(signal, System.nanoTime());
        LocalRanks ranks = current;
        if (ranks == null || (insists && ranks.running().isEmpty())) {
            System.exit(cancellation.status());
        }
    }

    private void forward(int signal) {
        LocalRanks ranks = current;
        if (ranks != null) {
            ranks.forward(signal);
        }
    }
}
