package io.p2pcomm.internal.bootstrap;

import io.p2pcomm.CommOptions;
import io.p2pcomm.Rendezvous;
import io.p2pcomm.internal.transport.tcp.Network;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.OptionalInt;
import java.util.function.BiFunction;
import java.util.function.Function;
import java.util.stream.IntStream;

/** One rank's place in a job, and the way to its peers. Making one checks its arguments, and opens nothing. */
public final class Job {
    private final int rank;
    private final int worldSize;
    private final OptionalInt localRank;
    private final BiFunction<Network, Settings, Mesh> way;

    private Job(int rank, int worldSize, OptionalInt localRank, BiFunction<Network, Settings, Mesh> way) {
        Ranks.check(rank, worldSize);
        this.rank = rank;
        this.worldSize = worldSize;
        this.localRank = localRank;
        this.way = way;
    }

    public static Job ofPeers(String self, List<String> peers) {
        PeerList list = new PeerList(self, peers);
        return ofProcess(list.rank(), list.size(), OptionalInt.empty(), list::connect);
    }

    public static Job of(Rendezvous rendezvous, int rank, int worldSize) {
        return of((Meeting) rendezvous, rank, worldSize, OptionalInt.empty());
    }

    /** Returns the job of the innermost launcher, or a world of one if there is none. */
    public static Job fromEnvironment(Settings settings, Map<String, String> environment) {
        CommOptions options = settings.join().options();
        Variables variables = new Variables(environment);
        if (options.self().isPresent() || options.peers().isPresent()) {
            return Launcher.PEER_LIST.job(options, variables, Ancestor::ofThisProcess);
        }
        Optional<Launcher> launcher = Launcher.innermost(variables, Ancestor::ofThisProcess);
        return launcher.isEmpty() ? alone() : launcher.get().job(options, variables, Ancestor::ofThisProcess);
    }

    /** Returns the ranks of a job whose ranks are threads of this JVM. It can be connected once. */
    public static List<Job> onLoopback(int ranks) {
        Ranks.checkWorldSize(ranks);
        if (ranks == 1) {
            return List.of(alone());
        }
        Descriptors.requireForThreads(ranks);
        String secret = Secrets.generate();
        LoopbackMeeting meeting = new LoopbackMeeting(ranks);
        return IntStream.range(0, ranks)
                .mapToObj(rank -> new Job(
                        rank,
                        ranks,
                        OptionalInt.of(rank),
                        (network, settings) -> meeting.connect(new Attempt(rank, ranks, network, settings, secret))))
                .toList();
    }

    static Job alone() {
        return new Job(0, 1, OptionalInt.of(0), (_, _) -> Mesh.alone());
    }

    static Job of(Meeting meeting, int rank, int worldSize, OptionalInt localRank) {
        return worldSize == 1
                ? new Job(rank, 1, localRank, (_, _) -> Mesh.alone())
                : ofProcess(rank, worldSize, localRank, meeting::connect);
    }

    private static Job ofProcess(int rank, int worldSize, OptionalInt localRank, Function<Attempt, Mesh> way) {
        return new Job(rank, worldSize, localRank, (network, settings) -> {
            Descriptors.require(worldSize, 1);
            String secret =
                    worldSize == 1 ? Secrets.generate() : settings.join().secret();
            return way.apply(new Attempt(rank, worldSize, network, settings, secret));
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
    public Mesh connect(Network network, Settings settings) {
        return way.apply(network, settings);
    }
}
