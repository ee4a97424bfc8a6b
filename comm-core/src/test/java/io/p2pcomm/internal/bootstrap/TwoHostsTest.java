package io.p2pcomm.internal.bootstrap;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.p2pcomm.testing.Namespaces;
import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.IntFunction;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Ranks 0 and 1 on one host and 2 and 3 on another, with the addresses that real networks have. */
@Tag("slow")
class TwoHostsTest {
    /** Four pairs of ranks, with the default of eight each. */
    private static final int CONNECTIONS_BETWEEN_HOSTS = 4 * 8;

    private static final List<String> LINES = List.of(
            "[100, 101, 102, 103] [1=shm, 2=tcp, 3=tcp], 0 of 2 on host 0 of 2",
            "[100, 101, 102, 103] [0=shm, 2=tcp, 3=tcp], 1 of 2 on host 0 of 2",
            "[100, 101, 102, 103] [0=tcp, 1=tcp, 3=shm], 0 of 2 on host 1 of 2",
            "[100, 101, 102, 103] [0=tcp, 1=tcp, 2=shm], 1 of 2 on host 1 of 2");

    @TempDir
    Path folder;

    private final List<JoiningProcess> ranks = new ArrayList<>();
    private Namespaces network;
    private Namespaces.Host a;
    private Namespaces.Host b;

    @BeforeEach
    void makeHosts() {
        network = Namespaces.createOrSkip();
        a = network.addHost();
        b = network.addHost();
    }

    @AfterEach
    void removeHosts() {
        ranks.forEach(JoiningProcess::close);
        if (network != null) {
            network.close();
        }
    }

    @Test
    void aPeerListOfNamesThatEachHostKnowsAsLoopbackAndOfBothFamilies() throws Exception {
        addresses("192.0.2.1/24", "192.0.2.2/24");
        addresses("2001:db8::1/64", "2001:db8::2/64");
        debianNames();
        List<String> peers = List.of("node1:5000", "[2001:db8::1]:5001", "node2:5000", "192.0.2.2:5001");
        gather(rank -> Map.of("P2PCOMM_SELF", peers.get(rank), "P2PCOMM_PEERS", String.join(",", peers)));
        leave();
    }

    @Test
    void torchrunWithAMasterThatKnowsItselfAsLoopbackAndDockerOnEveryHost() throws Exception {
        addresses("192.0.2.1/24", "192.0.2.2/24");
        debianNames();
        docker();
        gather(rank -> Map.of(
                "RANK", "" + rank,
                "WORLD_SIZE", "4",
                "LOCAL_RANK", "" + rank % 2,
                "LOCAL_WORLD_SIZE", "2",
                "MASTER_ADDR", "node1",
                "MASTER_PORT", "29500"));
        leave();
    }

    @Test
    void aFolderWhenOneHostHasOnlyIpv6AndDockersAddress() throws Exception {
        addresses("2001:db8::1/64", "2001:db8::2/64");
        a.run("ip address add 192.0.2.1/24 dev eth0");
        docker();
        for (int rank = 0; rank < 4; rank++) {
            // Just enough ports for two ranks and the rendezvous.
            Map<String, String> environment = Map.of("P2PCOMM_PORTS", "7000-7002");
            start(rank, environment, "folder", folder.resolve("meet").toString(), "" + rank, "4");
        }
        assertGathered();
        leave();
    }

    @Test
    void srunOnAChosenInterfaceAndPortRange() throws Exception {
        addresses("192.0.2.1/24", "192.0.2.2/24");
        a.run("ip link add fast0 type veth peer name fast0 netns $1", b.pid());
        a.run("ip address add 198.51.100.1/24 dev fast0 && ip link set fast0 up");
        b.run("ip address add 198.51.100.2/24 dev fast0 && ip link set fast0 up");
        a.awaitRunning("fast0");
        b.awaitRunning("fast0");
        a.knowsHosts(folder, "192.0.2.1 n01");
        b.knowsHosts(folder, "192.0.2.1 n01");
        gather(rank -> Map.of(
                "SLURM_PROCID", "" + rank,
                "SLURM_LOCALID", "" + rank % 2,
                "SLURM_STEP_NUM_TASKS", "4",
                "SLURM_STEP_NUM_NODES", "2",
                "SLURM_STEP_NODELIST", "n[01,07]",
                "P2PCOMM_INTERFACE", "fast0",
                "P2PCOMM_PORTS", "7000-7002"));
        List<String> dialed = dialedFrom(b);
        assertEquals(CONNECTIONS_BETWEEN_HOSTS + 1, dialed.size(), dialed.toString());
        dialed.forEach(address -> assertTrue(address.matches("198\\.51\\.100\\.[12]:700[0-2]"), address));
        leave();
    }

    @Test
    void mpirunWithAdvertisedAddressesThatNoInterfaceHas() throws Exception {
        // The hosts' own addresses cannot reach each other. Each also answers to one that it does not list.
        addresses("192.0.2.1/32", "198.51.100.2/32");
        a.run("ip route add local 203.0.113.1 dev lo && ip route add 203.0.113.2 dev eth0 src 203.0.113.1");
        b.run("ip route add local 203.0.113.2 dev lo && ip route add 203.0.113.1 dev eth0 src 203.0.113.2");
        a.knowsHosts(folder, "127.0.1.1 head");
        b.knowsHosts(folder, "203.0.113.1 head");
        gather(rank -> Map.of(
                "OMPI_COMM_WORLD_RANK",
                "" + rank,
                "OMPI_COMM_WORLD_SIZE",
                "4",
                "OMPI_COMM_WORLD_LOCAL_RANK",
                "" + rank % 2,
                "OMPI_COMM_WORLD_LOCAL_SIZE",
                "2",
                "P2PCOMM_RENDEZVOUS",
                "head:6000",
                "P2PCOMM_ADVERTISE",
                "203.0.113." + (1 + rank / 2)));
        leave();
    }

    @Test
    void aMasterAddressThatForwardsOnlyItsPort() throws Exception {
        addresses("192.0.2.1/24", "192.0.2.2/24");
        for (Namespaces.Host pod : List.of(a, b)) {
            pod.run("nft 'add table ip service; add chain ip service out { type nat hook output priority -100; };"
                    + " add rule ip service out ip daddr 192.0.2.100 tcp dport 23456 dnat to 192.0.2.1'");
        }
        gather(rank ->
                Map.of("RANK", "" + rank, "WORLD_SIZE", "4", "MASTER_ADDR", "192.0.2.100", "MASTER_PORT", "23456"));
        leave();
    }

    @Test
    void aMasterThatOnlyItsOwnHostCallsLocalhostAndLocalRanksThatAreAllZero() throws Exception {
        addresses("192.0.2.1/24", "192.0.2.2/24");
        gather(rank -> Map.of(
                "RANK", "" + rank,
                "WORLD_SIZE", "4",
                "LOCAL_RANK", "0",
                "MASTER_ADDR", rank < 2 ? "localhost" : "192.0.2.1",
                "MASTER_PORT", "23456"));
        leave();
    }

    @Test
    void srunWithTaskZeroOnTheSecondNodeOfItsList() throws Exception {
        addresses("192.0.2.1/24", "192.0.2.2/24");
        a.knowsHosts(folder, "192.0.2.2 n1");
        b.knowsHosts(folder, "192.0.2.2 n1");
        gather(rank -> Map.of(
                "SLURM_PROCID",
                "" + rank,
                "SLURM_LOCALID",
                "" + rank % 2,
                "SLURMD_NODENAME",
                rank < 2 ? "n2" : "n1",
                "SLURM_STEP_NUM_TASKS",
                "4",
                "SLURM_STEP_NUM_NODES",
                "2",
                "SLURM_STEP_NODELIST",
                "n[1-2]"));
        leave();
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void aFirewallThatForgetsIdleConnectionsWhileARankIsLate(boolean peerList) throws Exception {
        addresses("192.0.2.1/24", "192.0.2.2/24");
        b.run("nft 'add table ip wall; add chain ip wall in { type filter hook input priority 0; };"
                + " add rule ip wall in iifname eth0 ct state != established drop'"
                + " && echo 0 >/proc/sys/net/netfilter/nf_conntrack_tcp_loose"
                + " && echo 3 >/proc/sys/net/netfilter/nf_conntrack_tcp_timeout_established");
        List<String> peers = List.of("192.0.2.1:5000", "192.0.2.1:5001", "192.0.2.2:5000", "192.0.2.2:5001");
        for (int rank = 0; rank < 4; rank++) {
            Map<String, String> environment = new HashMap<>(
                    peerList
                            ? Map.of("P2PCOMM_SELF", peers.get(rank), "P2PCOMM_PEERS", String.join(",", peers))
                            : Map.of(
                                    "P2PCOMM_RANK",
                                    "" + rank,
                                    "P2PCOMM_WORLD_SIZE",
                                    "4",
                                    "P2PCOMM_RENDEZVOUS",
                                    "192.0.2.1:6000"));
            environment.put("P2PCOMM_PEER_TIMEOUT", "7s");
            if (rank == 3) {
                Thread.sleep(6000);
            }
            start(rank, environment, "environment");
        }
        assertGathered();
        leave();
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void aNameThatResolvesLate(boolean peerList) throws Exception {
        addresses("192.0.2.1/24", "192.0.2.2/24");
        a.knowsHosts(folder, "192.0.2.1 pod0");
        b.knowsHosts(folder);
        List<String> peers = List.of("pod0:5000", "pod0:5001", "192.0.2.2:5000", "192.0.2.2:5001");
        for (int rank = 0; rank < 4; rank++) {
            Map<String, String> environment = peerList
                    ? Map.of(
                            "P2PCOMM_SELF",
                            peers.get(rank),
                            "P2PCOMM_PEERS",
                            String.join(",", peers),
                            "P2PCOMM_TEST_LOG",
                            "WARN")
                    : Map.of(
                            "P2PCOMM_RANK",
                            "" + rank,
                            "P2PCOMM_WORLD_SIZE",
                            "4",
                            "P2PCOMM_RENDEZVOUS",
                            "pod0:5000",
                            "P2PCOMM_TEST_LOG",
                            "WARN");
            start(rank, environment, "environment");
        }
        for (JoiningProcess rank : ranks.subList(2, 4)) {
            assertTrue(rank.line().contains("unknown host 'pod0'"));
        }
        b.knowsHosts(folder, "192.0.2.1 pod0");
        assertGathered();
        leave();
    }

    @ParameterizedTest
    @ValueSource(strings = {"192.0.2", "198.51.100"})
    void dataTakesTheNetworkOfTheRendezvousAmongMany(String named) throws Exception {
        addresses("192.0.2.1/24", "192.0.2.2/24");
        for (Namespaces.Host host : List.of(a, b)) {
            host.run(
                    "for i in $(seq 80); do echo address add 10.$i.$1.1/24 dev eth0; done | ip -batch -",
                    host == a ? "1" : "2");
        }
        addresses("198.51.100.1/24", "198.51.100.2/24");
        gather(rank -> Map.of(
                "P2PCOMM_RANK",
                "" + rank,
                "P2PCOMM_WORLD_SIZE",
                "4",
                "P2PCOMM_RENDEZVOUS",
                named + ".1:6000",
                "P2PCOMM_PORTS",
                "7000-7002"));
        assertEquals(
                CONNECTIONS_BETWEEN_HOSTS,
                dialedFrom(b).stream()
                        .filter(address -> address.startsWith(named + ".1:"))
                        .count(),
                dialedFrom(b).toString());
        leave();
    }

    private void addresses(String ofA, String ofB) {
        a.addAddress(ofA);
        b.addAddress(ofB);
    }

    private void debianNames() throws IOException {
        a.knowsHosts(folder, "127.0.1.1 node1", "192.0.2.2 node2");
        b.knowsHosts(folder, "192.0.2.1 node1", "127.0.1.1 node2");
    }

    private void docker() {
        for (Namespaces.Host host : List.of(a, b)) {
            // Java counts a bridge as up only while something is plugged into it.
            host.run("ip link add docker0 type bridge && ip address add 172.17.0.1/16 dev docker0"
                    + " && ip link add inside type veth peer name outside && ip link set outside master docker0 up"
                    + " && ip link set inside up && ip link set docker0 up");
            host.awaitRunning("docker0");
        }
    }

    /** Returns the listening end of each of the host's connections, once. */
    private static List<String> dialedFrom(Namespaces.Host host) {
        return host.run("ss -Htn state established")
                .lines()
                .map(line ->
                        line.replaceAll("\\[::ffff:([0-9.]+)]", "$1").strip().split("\\s+", -1))
                .filter(columns -> !columns[2].matches(".*:700[0-2]"))
                .map(columns -> columns[3])
                .toList();
    }

    private void start(int rank, Map<String, String> environment, String... arguments) throws IOException {
        ranks.add(new JoiningProcess((rank < 2 ? a : b).command(List.of()), environment, folder, arguments));
    }

    private void gather(IntFunction<Map<String, String>> environment) throws IOException {
        for (int rank = 0; rank < 4; rank++) {
            start(rank, environment.apply(rank), "environment");
        }
        assertGathered();
    }

    private void assertGathered() throws IOException {
        for (int rank = 0; rank < 4; rank++) {
            assertEquals(LINES.get(rank), ranks.get(rank).line());
        }
    }

    private void leave() throws Exception {
        for (JoiningProcess rank : ranks) {
            rank.letGo();
        }
        for (JoiningProcess rank : ranks) {
            assertNull(rank.line());
            assertEquals(0, rank.exitCode());
        }
    }
}
