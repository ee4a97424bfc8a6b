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
import io.p2pcomm.internal.bootstrap.rendezvous.InProcessRendezvous;
import io.p2pcomm.internal.bootstrap.rendezvous.RendezvousMethod;
import io.p2pcomm.internal.transport.tcp.SocketPoller;
import java.util.List;
import java.util.Map;
import java.util.OptionalInt;
import java.util.function.BiFunction;
import java.util.function.Function;
import java.util.stream.IntStream;

/** One rank's place in a job, and the connector to its peers. Making one checks its arguments, and opens nothing. */
public final class Job {
    private final int rank;
    private final int worldSize;
    private final OptionalInt localRank;
    private final BiFunction<SocketPoller, Settings, Mesh> connector;

    private Job(int rank, int worldSize, OptionalInt localRank, BiFunction<SocketPoller, Settings, Mesh> connector) {
        Ranks.check(rank, worldSize);
        this.rank = rank;
        this.worldSize = worldSize;
        this.localRank = localRank;
        this.connector = connector;
    }

    public static Job ofPeers(String self, List<String> peers) {
        PeerList list = new PeerList(self, peers);
        return ofProcess(
                list.rank(), list.size(), OptionalInt.empty(), attempt -> PeerListConnector.connect(attempt, list));
    }

    public static Job of(Rendezvous rendezvous, int rank, int worldSize) {
        return of((RendezvousMethod) rendezvous, rank, worldSize, OptionalInt.empty());
    }

    /** Returns the job of the innermost launcher, or a world of one if there is none. */
    public static Job fromEnvironment(Settings settings, Map<String, String> environment) {
        return switch (RankAssignment.read(settings, environment)) {
            case RankAssignment.Alone _ -> alone();
            case RankAssignment.Listed listed -> ofPeers(listed.self(), listed.peers());
            case RankAssignment.Launched launched ->
                of(
                        RendezvousMethod.at(launched.rendezvous(), launched.launchersJobName()),
                        launched.rank(),
                        launched.worldSize(),
                        launched.localRank());
        };
    }

    /** Returns the ranks of a job whose ranks are threads of this JVM. It can be connected once. */
    public static List<Job> onLoopback(int ranks) {
        Ranks.checkWorldSize(ranks);
        if (ranks == 1) {
            return List.of(alone());
        }
        DescriptorLimit.requireForThreads(ranks);
        String secret = Secrets.generate();
        InProcessRendezvous method = new InProcessRendezvous(ranks);
        return IntStream.range(0, ranks)
                .mapToObj(rank -> new Job(
                        rank,
                        ranks,
                        OptionalInt.of(rank),
                        (network, settings) -> method.connect(new JoinAttempt(rank, ranks, network, settings, secret))))
                .toList();
    }

    private static Job alone() {
        return new Job(0, 1, OptionalInt.of(0), (_, _) -> Mesh.alone());
    }

    private static Job of(RendezvousMethod method, int rank, int worldSize, OptionalInt localRank) {
        return worldSize == 1
                ? new Job(rank, 1, localRank, (_, _) -> Mesh.alone())
                : ofProcess(rank, worldSize, localRank, method::connect);
    }

    private static Job ofProcess(
            int rank, int worldSize, OptionalInt localRank, Function<JoinAttempt, Mesh> connector) {
        return new Job(rank, worldSize, localRank, (network, settings) -> {
            DescriptorLimit.require(worldSize, 1);
            String secret =
                    worldSize == 1 ? Secrets.generate() : settings.join().secret();
            return connector.apply(new JoinAttempt(rank, worldSize, network, settings, secret));
        });
    }

    public int rank() {
        return rank;
    }

    public int worldSize() {
        return worldSize;
    }

    /** Returns this rank's number on its host, if a launcher says. */
    public OptionalInt localRank() {
        return localRank;
    }

    /**
     * Connects with every other rank, driving the network on the calling thread, which holds the rank's lock. Whatever
     * happens, no port is left listening; the caller closes the network.
     */
    public Mesh connect(SocketPoller network, Settings settings) {
        return connector.apply(network, settings);
    }
}
