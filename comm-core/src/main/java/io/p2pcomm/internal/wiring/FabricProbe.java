package io.p2pcomm.internal.wiring;

import io.p2pcomm.CommException;
import io.p2pcomm.internal.bootstrap.config.Settings;
import io.p2pcomm.internal.bootstrap.mesh.Mesh;
import io.p2pcomm.internal.engine.progress.Deadlines;
import io.p2pcomm.internal.transport.fabric.Fabric;
import io.p2pcomm.internal.transport.fabric.FabricLink;
import io.p2pcomm.internal.transport.fabric.FabricProvider;
import io.p2pcomm.internal.transport.tcp.SocketPoller;
import java.net.InetAddress;
import java.time.Duration;
import java.util.Collections;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.locks.LockSupport;
import java.util.function.IntPredicate;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Opens this rank's fabric and tries it with each peer. Either all ranks of a job use a fabric, or none does. */
final class FabricProbe {
    private static final Logger LOG = LoggerFactory.getLogger(FabricProbe.class);

    /** For how long ranks greet each other before they compare notes over TCP, where they also learn of a death. */
    private static final long ROUND_NANOS = 30_000_000;

    private static final long NAP_NANOS = 100_000;

    /** Has a provider unless there is a reason, and an address if the rank has peers to reach. */
    @SuppressWarnings("ArrayRecordComponent") // Never compared.
    private record FabricCard(boolean named, String whyNot, String provider, byte[] address) {}

    private record Greeting(String problem, boolean overdue) {}

    private final Mesh mesh;
    private final Settings settings;
    private final List<Integer> peers;
    private @Nullable Fabric fabric;

    private FabricProbe(Mesh mesh, Settings settings, List<Integer> peers) {
        this.mesh = mesh;
        this.settings = settings;
        this.peers = peers;
    }

    private static boolean isAskedFor(Settings settings) {
        return !settings.fabric().equals("off");
    }

    /** Returns null if this rank uses no fabric. Fails on every rank alike if one has named a provider that cannot be used. */
    static @Nullable Fabric run(
            Mesh mesh, Settings settings, SocketPoller network, int localRank, IntPredicate wouldUseTcp) {
        List<Integer> peers = IntStream.range(0, mesh.size())
                .filter(peer -> peer != mesh.rank() && wouldUseTcp.test(peer))
                .boxed()
                .toList();
        FabricProbe probe = new FabricProbe(mesh, settings, peers);
        boolean agreed = false;
        try {
            agreed = probe.agree(network, localRank);
            return agreed ? probe.fabric : null;
        } finally {
            if (!agreed && probe.fabric != null) {
                probe.fabric.close();
            }
        }
    }

    private boolean agree(SocketPoller network, int localRank) {
        FabricCard own = open(network, localRank);
        List<FabricCard> cards = Cards.exchange(
                mesh,
                out -> {
                    out.writeBoolean(own.named);
                    out.writeUTF(own.whyNot);
                    out.writeUTF(own.provider);
                    Cards.writeBytes(out, own.address);
                },
                in -> new FabricCard(in.readBoolean(), in.readUTF(), in.readUTF(), Cards.readBytes(in)));
        String first = cards.getFirst().provider;
        String whyNot = firstProblem(cards.stream()
                .map(card -> !card.whyNot.isEmpty() || card.provider.equals(first)
                        ? card.whyNot
                        : "the provider is " + card.provider + ", but rank 0 has " + first)
                .toList());
        if (whyNot.isEmpty()) {
            peers.forEach(peer -> link(peer).connect(cards.get(peer).address));
            whyNot = greet();
        }
        if (whyNot.isEmpty()) {
            return true;
        }
        if (cards.stream().anyMatch(FabricCard::named)) {
            throw new CommException("P2PCOMM_FABRIC names a provider that cannot be used: " + whyNot);
        }
        if (!peers.isEmpty() && isAskedFor(settings)) {
            LOG.warn("rank {} uses TCP and not libfabric: {}", mesh.rank(), whyNot);
        }
        return false;
    }

    private FabricCard open(SocketPoller network, int localRank) {
        boolean named = isAskedFor(settings) && !settings.fabric().equals(FabricProvider.AUTO);
        String refusal = refusal();
        if (!refusal.isEmpty()) {
            return new FabricCard(named, refusal, "", new byte[0]);
        }
        InetAddress local = peers.stream()
                .flatMap(peer -> mesh.connection(peer).localAddress().stream())
                .findFirst()
                .orElse(InetAddress.getLoopbackAddress());
        try (FabricProvider provider = FabricProvider.find(settings.fabric(), local, localRank)) {
            if (!peers.isEmpty()) {
                long stallNanos = Deadlines.nanos(settings.peerTimeout());
                fabric = new Fabric(provider, network, mesh.rank(), mesh.size(), peers, stallNanos);
            }
            return new FabricCard(named, "", provider.name(), fabric == null ? new byte[0] : fabric.card());
        } catch (CommException e) {
            return new FabricCard(named, String.valueOf(e.getMessage()), "", new byte[0]);
        }
    }

    private String refusal() {
        if (!isAskedFor(settings)) {
            return "P2PCOMM_FABRIC is off";
        }
        if (settings.join().encrypts()) {
            return "P2PCOMM_ENCRYPT=1 rules it out, as a fabric is not encrypted";
        }
        return settings.portable() ? "P2PCOMM_PORTABLE=1 rules it out" : "";
    }

    /** Returns why some pair of ranks cannot reach each other, or nothing. */
    private String greet() {
        Duration patience = Collections.min(
                List.of(settings.peerTimeout(), settings.initTimeout().dividedBy(4)));
        long deadline = Deadlines.after(patience);
        for (boolean firstRound = true; ; firstRound = false) {
            long end = System.nanoTime() + ROUND_NANOS;
            // In later rounds some rank is still waiting, and may need this one to poll.
            while (fabric != null && Deadlines.nanosLeft(end) > 0 && !(firstRound && unmet().isEmpty())) {
                if (fabric.progress() == 0) {
                    LockSupport.parkNanos(NAP_NANOS);
                }
            }
            String problem = unmet().isEmpty()
                    ? ""
                    : "rank " + unmet().getFirst() + " did not answer over "
                            + link(unmet().getFirst()).name() + " within " + Deadlines.format(patience)
                            + Objects.requireNonNull(fabric).lastError();
            List<Greeting> all = Cards.exchange(
                    mesh,
                    out -> {
                        out.writeUTF(problem);
                        out.writeBoolean(Deadlines.nanosLeft(deadline) <= 0);
                    },
                    in -> new Greeting(in.readUTF(), in.readBoolean()));
            String whyNot = firstProblem(all.stream().map(Greeting::problem).toList());
            if (whyNot.isEmpty() || all.stream().anyMatch(Greeting::overdue)) {
                return whyNot;
            }
        }
    }

    private List<Integer> unmet() {
        return peers.stream().filter(peer -> !link(peer).hasMet()).toList();
    }

    private FabricLink link(int peer) {
        return Objects.requireNonNull(Objects.requireNonNull(fabric).link(peer));
    }

    private static String firstProblem(List<String> byRank) {
        return IntStream.range(0, byRank.size())
                .filter(rank -> !byRank.get(rank).isEmpty())
                .mapToObj(rank -> "on rank " + rank + ", " + byRank.get(rank))
                .findFirst()
                .orElse("");
    }
}
