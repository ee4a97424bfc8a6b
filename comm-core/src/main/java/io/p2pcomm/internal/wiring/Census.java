package io.p2pcomm.internal.wiring;

import io.p2pcomm.internal.bootstrap.Job;
import io.p2pcomm.internal.bootstrap.config.Settings;
import io.p2pcomm.internal.bootstrap.mesh.Mesh;
import io.p2pcomm.internal.os.Host;
import io.p2pcomm.internal.os.Linux;
import java.io.IOException;
import java.math.BigInteger;
import java.net.InetAddress;
import java.time.Duration;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ThreadLocalRandom;
import java.util.stream.IntStream;

/** Which ranks share a machine, and whether they have a core each. The same on every rank. */
final class Census {
    /**
     * One rank's account of itself.
     *
     * @param cores the cores that it may run on; a launcher may have bound each rank to its own
     * @param quota how many of them it may use at once, if a container allows fewer; otherwise zero
     * @param lot a random number
     */
    private record CensusCard(
            String host,
            Membership.RankOrigin origin,
            int localRank,
            BigInteger cores,
            int quota,
            Duration peerTimeout,
            long lot) {}

    private static final int NO_LOCAL_RANK = -1;

    private final List<CensusCard> cards;
    private final Map<String, List<Integer>> ranksByHost = new HashMap<>();

    private Census(List<CensusCard> cards) {
        this.cards = cards;
        for (int rank = 0; rank < cards.size(); rank++) {
            ranksByHost
                    .computeIfAbsent(cards.get(rank).host, _ -> new ArrayList<>())
                    .add(rank);
        }
    }

    static Census take(Mesh mesh, Job job, Settings settings) {
        CensusCard own = ownCard(job, settings);
        return new Census(Cards.exchange(
                mesh,
                out -> {
                    out.writeUTF(own.host);
                    out.writeLong(own.origin.pid());
                    out.writeInt(own.origin.startedAs());
                    out.writeInt(own.localRank);
                    Cards.writeBytes(out, own.cores.toByteArray());
                    out.writeInt(own.quota);
                    out.writeLong(own.peerTimeout.toMillis());
                    out.writeLong(own.lot);
                },
                in -> new CensusCard(
                        in.readUTF(),
                        new Membership.RankOrigin(in.readLong(), in.readInt()),
                        in.readInt(),
                        new BigInteger(Cards.readBytes(in)),
                        in.readInt(),
                        Duration.ofMillis(in.readLong()),
                        in.readLong())));
    }

    /** The ranks on the same host as this one, itself included, in order. */
    List<Integer> neighbours(int rank) {
        return ranksByHost.getOrDefault(cards.get(rank).host, List.of());
    }

    /** A rank that was given none takes the lowest that is free, so that a newcomer gets the GPU of the rank that it replaces. */
    int localRank(int rank) {
        BitSet taken = new BitSet();
        neighbours(rank).stream()
                .map(other -> cards.get(other).localRank)
                .filter(given -> given >= 0 && given < cards.size())
                .forEach(taken::set);
        for (int other : neighbours(rank)) {
            int local = cards.get(other).localRank;
            if (local == NO_LOCAL_RANK) {
                local = taken.nextClearBit(0);
                taken.set(local);
            }
            if (other == rank) {
                return local;
            }
        }
        throw new IllegalArgumentException("rank " + rank + " is not in the census");
    }

    List<Membership.RankOrigin> origins() {
        return cards.stream().map(CensusCard::origin).toList();
    }

    /** For each rank, the lowest on its host. */
    List<Integer> hosts() {
        return IntStream.range(0, cards.size())
                .mapToObj(rank -> neighbours(rank).getFirst())
                .toList();
    }

    long jobId() {
        return cards.getFirst().lot;
    }

    boolean sharesProcess(int rank) {
        return neighbours(rank).stream()
                .anyMatch(other -> other != rank
                        && cards.get(other).origin.pid()
                                == cards.get(rank).origin.pid());
    }

    boolean isCrowded(int rank) {
        BigInteger cores = BigInteger.ZERO;
        for (int neighbour : neighbours(rank)) {
            cores = cores.or(cards.get(neighbour).cores);
        }
        int quota = cards.get(neighbours(rank).getFirst()).quota;
        return neighbours(rank).size() > (quota > 0 ? quota : cores.bitCount());
    }

    boolean isCrowdedAnywhere() {
        return ranksByHost.values().stream().anyMatch(ranks -> isCrowded(ranks.getFirst()));
    }

    Duration shortestPeerTimeout() {
        return cards.stream()
                .map(CensusCard::peerTimeout)
                .min(Duration::compareTo)
                .orElseThrow();
    }

    private static CensusCard ownCard(Job job, Settings settings) {
        Membership.RankOrigin origin =
                new Membership.RankOrigin(ProcessHandle.current().pid(), job.startedAs());
        int localRank = job.localRank().orElse(NO_LOCAL_RANK);
        int usable = Runtime.getRuntime().availableProcessors();
        BigInteger firstCores = BigInteger.ONE.shiftLeft(usable).subtract(BigInteger.ONE);
        long lot = ThreadLocalRandom.current().nextLong();
        try {
            if (!Linux.isSupported()) {
                return new CensusCard(
                        InetAddress.getLocalHost().getHostName(),
                        origin,
                        localRank,
                        firstCores,
                        0,
                        settings.peerTimeout(),
                        lot);
            }
            BigInteger cores = Host.allowedCores();
            return new CensusCard(
                    Host.identity(),
                    origin,
                    localRank,
                    cores,
                    usable < cores.bitCount() ? usable : 0,
                    settings.peerTimeout(),
                    lot);
        } catch (IOException _) {
            // A wrong guess costs only speed: shared memory and IPC are each proved before they are used.
            return new CensusCard("unknown", origin, localRank, firstCores, 0, settings.peerTimeout(), lot);
        }
    }
}
