package io.p2pcomm.internal.wiring;

import io.p2pcomm.internal.bootstrap.Job;
import io.p2pcomm.internal.bootstrap.config.Ranks;
import io.p2pcomm.internal.bootstrap.config.Settings;
import io.p2pcomm.internal.bootstrap.mesh.Mesh;
import io.p2pcomm.internal.launcher.LaunchedRank;
import io.p2pcomm.internal.launcher.OwnLauncher;
import io.p2pcomm.internal.os.Host;
import io.p2pcomm.internal.os.Linux;
import io.p2pcomm.internal.os.WatchedProcess;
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
            long pid,
            LaunchedRank launched,
            int localRank,
            BigInteger cores,
            int quota,
            Duration peerTimeout,
            boolean asksForFabric,
            long lot,
            SocketWish sockets) {}

    private static final int NO_LOCAL_RANK = -1;
    private static final String UNKNOWN_HOST = "unknown";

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
        CensusCard own = ownCard(job, settings, SocketWish.of(settings, mesh.size()));
        return new Census(Cards.exchange(
                mesh,
                out -> {
                    out.writeUTF(own.host);
                    out.writeLong(own.pid);
                    own.launched.write(out);
                    out.writeInt(own.localRank);
                    Cards.writeBytes(out, own.cores.toByteArray());
                    out.writeInt(own.quota);
                    out.writeLong(own.peerTimeout.toMillis());
                    out.writeBoolean(own.asksForFabric);
                    out.writeLong(own.lot);
                    own.sockets.write(out);
                },
                in -> new CensusCard(
                        in.readUTF(),
                        in.readLong(),
                        LaunchedRank.read(in),
                        in.readInt(),
                        new BigInteger(Cards.readBytes(in)),
                        in.readInt(),
                        Duration.ofMillis(in.readLong()),
                        in.readBoolean(),
                        in.readLong(),
                        SocketWish.read(in))));
    }

    /** The ranks on the same host as this one, itself included, in order. */
    List<Integer> neighbours(int rank) {
        return ranksByHost.getOrDefault(cards.get(rank).host, List.of());
    }

    /** A rank that was given none takes the lowest that is free, so that a newcomer gets the GPU of the rank that it replaces. */
    int localRank(int rank) {
        if (neighbours(rank).stream().allMatch(other -> cards.get(other).localRank == Ranks.ZERO_OR_VIRTUAL)) {
            return neighbours(rank).indexOf(rank);
        }
        BitSet taken = new BitSet();
        neighbours(rank).stream()
                .map(this::givenLocalRank)
                .filter(given -> given >= 0 && given < cards.size())
                .forEach(taken::set);
        for (int other : neighbours(rank)) {
            int local = givenLocalRank(other);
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

    private int givenLocalRank(int rank) {
        return cards.get(rank).localRank == Ranks.ZERO_OR_VIRTUAL ? 0 : cards.get(rank).localRank;
    }

    /** Who can see the other ranks' processes go. Ranks that could not find out their hosts may be anywhere. */
    ProcessWitnesses witnesses(int rank) {
        CensusCard own = cards.get(rank);
        Map<Integer, WatchedProcess> processes = new HashMap<>();
        for (int other : neighbours(rank)) {
            long pid = cards.get(other).pid;
            if (pid != own.pid && !own.host.equals(UNKNOWN_HOST)) {
                WatchedProcess.find(pid).ifPresent(process -> processes.put(other, process));
            }
        }
        return new ProcessWitnesses(
                processes, cards.stream().map(CensusCard::launched).toList(), OwnLauncher.get());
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
        return ranksInProcessOf(rank) > 1;
    }

    private int ranksInProcessOf(int rank) {
        return (int) neighbours(rank).stream()
                .filter(other -> cards.get(other).pid == cards.get(rank).pid)
                .count();
    }

    /** How many connections two ranks have if their data goes by TCP: as many as suit both. */
    int sockets(int one, int other) {
        boolean sameHost = cards.get(one).host.equals(cards.get(other).host);
        return Math.min(socketsWantedBy(one, sameHost), socketsWantedBy(other, sameHost));
    }

    private int socketsWantedBy(int rank, boolean sameHost) {
        return cards.get(rank)
                .sockets
                .forPeer(sameHost, cards.size() - neighbours(rank).size(), ranksInProcessOf(rank));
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

    boolean anyAsksForFabric() {
        for (CensusCard card : cards) {
            if (card.asksForFabric) {
                return true;
            }
        }
        return false;
    }

    Duration shortestPeerTimeout() {
        return cards.stream()
                .map(CensusCard::peerTimeout)
                .min(Duration::compareTo)
                .orElseThrow();
    }

    private static CensusCard ownCard(Job job, Settings settings, SocketWish sockets) {
        int usable = Runtime.getRuntime().availableProcessors();
        BigInteger cores = BigInteger.ONE.shiftLeft(usable).subtract(BigInteger.ONE);
        String host;
        try {
            if (Linux.isSupported()) {
                cores = Host.allowedCores();
                host = Host.identity();
            } else {
                host = InetAddress.getLocalHost().getHostName();
            }
        } catch (IOException _) {
            // A wrong guess costs only speed: shared memory and IPC are each proved before they are used.
            host = UNKNOWN_HOST;
        }
        return new CensusCard(
                host,
                ProcessHandle.current().pid(),
                OwnLauncher.get().self(),
                job.localRank().orElse(NO_LOCAL_RANK),
                cores,
                usable < cores.bitCount() ? usable : 0,
                settings.peerTimeout(),
                !settings.fabric().equals("off"),
                ThreadLocalRandom.current().nextLong(),
                sockets);
    }
}
