package io.p2pcomm.failure;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;
import static org.junit.jupiter.api.Assumptions.abort;

import io.p2pcomm.CommException;
import io.p2pcomm.P2PComm;
import io.p2pcomm.PeerFailedException;
import io.p2pcomm.testing.Namespaces;
import io.p2pcomm.testing.Namespaces.Host;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.IntStream;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.TestInstance;
import org.junit.jupiter.api.io.TempDir;

/** Three hosts, which are network namespaces, and the faults of the network between them. */
@TestInstance(TestInstance.Lifecycle.PER_CLASS)
@Tag("slow")
class NetworkTest {
    private static final List<String> PEERS = List.of("192.0.2.1:7000", "192.0.2.2:7000", "192.0.2.3:7000");
    private static final int DELAY_MILLIS = 15;

    private final List<Host> hosts = new ArrayList<>();
    private final List<ProcessRank> ranks = new ArrayList<>();
    private Namespaces network;

    @BeforeAll
    void makeHosts() {
        network = Namespaces.createOrSkip();
        for (String peer : PEERS) {
            Host host = network.addHost(peer.replace(":7000", "/24"));
            hosts.add(host);
            ranks.add(ProcessRank.special(host.command(List.of())));
        }
    }

    @AfterEach
    void leave() {
        hosts.getLast().run("nft flush ruleset 2>/dev/null || true");
        onAll(Seat::clear).forEach(Call::get);
    }

    @AfterAll
    void removeHosts() {
        ranks.forEach(ProcessRank::kill);
        if (network != null) {
            network.close();
        }
    }

    @Test
    void onlyTheLargerSideOfAPartitionCarriesOn() {
        require(hosts.getLast(), "nft list ruleset", "nftables");
        join(Link.TCP.setup().impatient());
        onAll(Traffic::check).forEach(Call::get);
        List<Call<Void>> work = onAll(seat -> SoakJob.work(seat, 0, Integer.MAX_VALUE));

        filterLastHost("drop");

        work.get(0).blames(2, "frozen or cut off");
        work.get(1).blames(2, "frozen or cut off");
        work.get(2).fails(PeerFailedException.class, "frozen or cut off");
        List<Call<Void>> shrinks = onAll(Seat::shrink);
        shrinks.get(2).fails(CommException.class, "no majority", "only rank 2 can be reached");
        shrinks.subList(0, 2).forEach(Call::get);

        // What the lone rank has to say about the others must do no harm when it gets through.
        hosts.getLast().run("nft flush ruleset");
        List<Call<Void>> after = ranks.subList(0, 2).stream()
                .map(rank -> rank.start(seat -> {
                    Thread.sleep(1500);
                    assertEquals(2, seat.comm().worldSize());
                    Traffic.check(seat);
                }))
                .toList();
        after.forEach(Call::get);
    }

    @Test
    void lostPacketsFailNothing() {
        require(hosts.getLast(), "nft list ruleset", "nftables");
        join(Link.TCP.setup());
        filterLastHost("numgen inc mod 25 == 7 counter drop");

        onAll(seat -> SoakJob.work(seat, 1, 15)).forEach(Call::get);
        onAll(Seat::shutDown).forEach(Call::get);

        String rules = hosts.getLast().run("nft list ruleset");
        assertTrue(rules.matches("(?s).*counter packets [1-9].*"), rules);
    }

    /** The last host's link goes through two tap devices, with a program between them that holds each packet back. */
    @Test
    void delayedAndReorderedPacketsFailNothing(@TempDir Path folder) throws IOException {
        Host bridge = network.bridge();
        String port = hosts.getLast().port();
        require(
                bridge,
                "command -v vde_switch && command -v wirefilter && ip tuntap add near mode tap",
                "vde-switch, vde-wirefilter and /dev/net/tun");
        bridge.run("""
                set -e; ip tuntap add far mode tap; ip link add br1 type bridge; ip link set br1 up
                ip link set near master br1 up; ip link set far master br0 up; ip link set "$1" master br1
                """, port);
        Path hub = folder.resolve("hub");
        List<Process> tools = new ArrayList<>();
        try {
            tools.add(start(bridge, "vde_switch", "--hub", "--tap", "near", "--sock", hub.toString()));
            Job.await(() -> Files.exists(hub.resolve("ctl")));
            tools.add(start(bridge, "wirefilter", "-v", hub + ":tap://far", "-d", DELAY_MILLIS + "+5"));
            join(Link.TCP.setup());

            List<Call<Long>> nanos = ranks.stream()
                    .map(rank -> rank.ask(seat -> {
                        long start = System.nanoTime();
                        for (int i = 0; i < 5; i++) {
                            new Traffic(seat.comm(), i, false).allgather(500 * i);
                        }
                        seat.shutDown();
                        return System.nanoTime() - start;
                    }))
                    .toList();

            nanos.forEach(Call::get);
            assertTrue(
                    nanos.getFirst().get() > Duration.ofMillis(3 * DELAY_MILLIS).toNanos(), "nothing was delayed");
        } finally {
            tools.forEach(tool -> tool.destroyForcibly().onExit().join());
            bridge.run("ip link set \"$1\" master br0", port);
        }
    }

    private void join(Setup setup) {
        IntStream.range(0, ranks.size())
                .mapToObj(rank -> ranks.get(rank)
                        .start(seat -> seat.use(new P2PComm(PEERS.get(rank), PEERS, setup.options()))
                                .init()))
                .toList()
                .forEach(Call::get);
    }

    private List<Call<Void>> onAll(Rank.Step step) {
        return ranks.stream().map(rank -> rank.start(step)).toList();
    }

    /** Applies a rule to what the host receives and sends. */
    private void filterLastHost(String rule) {
        hosts.getLast().run("printf %s \"$1\" | nft -f -", """
                table inet faults {
                  chain received { type filter hook input priority 0; RULE; }
                  chain sent { type filter hook postrouting priority 0; RULE; }
                }
                """.replace("RULE", rule));
    }

    /** Both tools end when their input does, which is when this JVM ends at the latest. */
    private static Process start(Host host, String... command) throws IOException {
        return new ProcessBuilder(host.command(List.of(command)))
                .redirectErrorStream(true)
                .redirectOutput(ProcessBuilder.Redirect.DISCARD)
                .start();
    }

    private static void require(Host host, String probe, String needed) {
        try {
            host.run(probe);
        } catch (UncheckedIOException e) {
            abort("needs " + needed + ": " + e.getMessage());
        }
    }
}
