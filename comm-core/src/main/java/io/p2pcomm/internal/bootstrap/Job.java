package io.p2pcomm.internal.bootstrap;

import io.p2pcomm.Rendezvous;
import io.p2pcomm.internal.bootstrap.config.DescriptorLimit;
import io.p2pcomm.internal.bootstrap.config.PeerList;
import io.p2pcomm.internal.bootstrap.config.RankAssignment;
import io.p2pcomm.internal.bootstrap.config.Ranks;
import io.p2pcomm.internal.bootstrap.config.Secrets;
import io.p2pcomm.internal.bootstrap.config.Settings;
import io.p2pcomm.internal.bootstrap.mesh.JoinAttempt;
import io.p2pcomm.internal.bootstrap.mesh.Mesh;
import io.p2pcomm.internal.bootstrap.mesh.PeerListConnector;
import io.p2pcomm.internal.bootstrap.mesh.RendezvousRoute;
import io.p2pcomm.internal.bootstrap.rendezvous.InProcessRendezvous;
import io.p2pcomm.internal.bootstrap.rendezvous.NewcomerWatch;
import io.p2pcomm.internal.bootstrap.rendezvous.RendezvousMethod;
import io.p2pcomm.internal.transport.tcp.SocketPoller;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.OptionalInt;
import java.util.function.Function;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/** One rank's place in a job, and the connector to its peers. Making one checks its arguments, and opens nothing. */
public final class Job {
    /** Whether a job can take in newcomers. */
    public enum Growth {
        /** There is no job, and so nobody who could be waiting. */
        NO_JOB,
        /** Newcomers have nowhere to wait. */
        NO_RENDEZVOUS,
        /** Nothing tells a newcomer from a rank of another job that was started at the same rendezvous. */
        NO_IDENTITY,
        POSSIBLE
    }

    private final int rank;
    private final int worldSize;
    private final OptionalInt localRank;

    /** Null for a rank that has no peers to connect with. */
    private final @Nullable Function<JoinAttempt, Mesh> connector;

    private @Nullable RendezvousMethod rendezvous;

    /** For ranks that are threads of this JVM. */
    private @Nullable String ownSecret;

    private boolean fromEnvironment;
    private int startedAs;
    private volatile boolean admitted;
    private volatile RendezvousRoute route = RendezvousRoute.UNKNOWN;

    private Job(int rank, int worldSize, OptionalInt localRank, @Nullable Function<JoinAttempt, Mesh> connector) {
        Ranks.check(rank, worldSize);
        this.rank = rank;
        this.startedAs = rank;
        this.worldSize = worldSize;
        this.localRank = localRank;
        this.connector = connector;
    }

    public static Job ofPeers(String self, List<String> peers) {
        PeerList list = new PeerList(self, peers);
        Job job = new Job(
                list.rank(), list.size(), OptionalInt.empty(), attempt -> PeerListConnector.connect(attempt, list));
        job.ownSecret = list.size() == 1 ? Secrets.generate() : null;
        return job;
    }

    public static Job of(Rendezvous rendezvous, int rank, int worldSize) {
        return of((RendezvousMethod) rendezvous, rank, worldSize, OptionalInt.empty());
    }

    /** Returns the job of the innermost launcher, or a world of one if there is none. */
    public static Job fromEnvironment(Settings settings, Map<String, String> environment) {
        Job job = switch (RankAssignment.read(settings, environment)) {
            case RankAssignment.Alone _ -> alone();
            case RankAssignment.Listed listed -> ofPeers(listed.self(), listed.peers());
            case RankAssignment.Launched launched ->
                of(RendezvousMethod.at(launched.place()), launched.rank(), launched.worldSize(), launched.localRank());
        };
        job.fromEnvironment = true;
        return job;
    }

    /** Returns the ranks of a job whose ranks are threads of this JVM. It can be connected once. */
    public static List<Job> onLoopback(int ranks) {
        Ranks.checkWorldSize(ranks);
        if (ranks == 1) {
            return List.of(alone());
        }
        String secret = Secrets.generate();
        InProcessRendezvous method = new InProcessRendezvous(ranks);
        List<Job> jobs = IntStream.range(0, ranks)
                .mapToObj(rank -> new Job(rank, ranks, OptionalInt.of(rank), method::connect))
                .toList();
        jobs.forEach(job -> job.ownSecret = secret);
        return jobs;
    }

    private static Job alone() {
        return new Job(0, 1, OptionalInt.of(0), null);
    }

    private static Job of(RendezvousMethod method, int rank, int worldSize, OptionalInt localRank) {
        Job job = new Job(rank, worldSize, localRank, worldSize == 1 ? null : method::connect);
        job.rendezvous = method;
        return job;
    }

    /**
     * Returns this member's place in the job with its newcomers.
     *
     * @param exchange takes this member's address, and returns the table of all
     */
    public Job grownTo(
            int newRank,
            int newSize,
            int keptLocalRank,
            RendezvousRoute route,
            Function<String, List<String>> exchange) {
        Job job = new Job(newRank, newSize, OptionalInt.of(keptLocalRank), attempt -> {
            attempt.follow(route);
            return RendezvousMethod.using(exchange).connect(attempt);
        });
        job.startedAs = startedAs;
        return job;
    }

    public int rank() {
        return rank;
    }

    /** The rank that this process was given at its start, which growing does not change. */
    public int startedAs() {
        return startedAs;
    }

    public boolean isFromEnvironment() {
        return fromEnvironment;
    }

    public int worldSize() {
        return worldSize;
    }

    /** Returns this rank's number on its host, if a launcher says. */
    public OptionalInt localRank() {
        return localRank;
    }

    public Growth growth(Settings settings) {
        if (rendezvous == null && connector == null) {
            return Growth.NO_JOB;
        }
        if (rendezvous == null || !rendezvous.takesNewcomers()) {
            return Growth.NO_RENDEZVOUS;
        }
        return rendezvous.identifiesJob() || !settings.join().jobId().isEmpty() ? Growth.POSSIBLE : Growth.NO_IDENTITY;
    }

    /** Starts to look for newcomers, where growth is possible. */
    public NewcomerWatch watch(Settings settings) {
        return Objects.requireNonNull(rendezvous).watch(settings, network -> newAttempt(network, settings));
    }

    /** Whether the latest {@link #connect} found a running job, and was called in by it. */
    public boolean wasAdmitted() {
        return admitted;
    }

    /** How the latest {@link #connect} reached the rendezvous. */
    public RendezvousRoute route() {
        return route;
    }

    /**
     * Connects with every other rank, driving the network on the calling thread, which holds the rank's lock. The
     * caller closes the network, and with it the port of a mesh that is not finished. A newcomer's mesh has another rank and size.
     */
    public Mesh connect(SocketPoller network, Settings settings) {
        admitted = false;
        if (connector == null) {
            return Mesh.alone();
        }
        if (ownSecret == null) {
            DescriptorLimit.require(worldSize);
        }
        JoinAttempt attempt = newAttempt(network, settings);
        try {
            return connector.apply(attempt);
        } finally {
            // The attempt itself leads to the sockets and so to the engine, which this job outlives if it grows.
            admitted = attempt.wasAdmitted();
            route = attempt.route();
        }
    }

    private JoinAttempt newAttempt(SocketPoller network, Settings settings) {
        return new JoinAttempt(
                rank,
                worldSize,
                network,
                settings,
                ownSecret != null ? ownSecret : settings.join().secret());
    }
}
