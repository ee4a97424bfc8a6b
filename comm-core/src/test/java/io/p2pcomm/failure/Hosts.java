package io.p2pcomm.failure;

import io.p2pcomm.P2PComm;
import io.p2pcomm.testing.Namespaces;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;

/** Hosts that are network namespaces, with ranks on them, and with firewalls that answer packets with TCP resets. */
final class Hosts implements AutoCloseable {
    /** Which of a host's packets its firewall refuses. */
    enum Direction {
        IN,
        OUT,
        BOTH
    }

    private final Namespaces network = Namespaces.createOrSkip();
    private final List<Namespaces.Host> hosts = new ArrayList<>();
    private final Map<ProcessRank, Integer> hostsOfRanks = new HashMap<>();

    Hosts(int count) {
        IntStream.range(0, count).forEach(host -> hosts.add(network.addHost(address(host) + "/24")));
    }

    private static String address(int host) {
        return "192.0.2." + (host + 1);
    }

    ProcessRank start(int host) {
        ProcessRank rank = ProcessRank.special(hosts.get(host).command(List.of()));
        hostsOfRanks.put(rank, host);
        return rank;
    }

    int hostOf(ProcessRank rank) {
        return hostsOfRanks.get(rank);
    }

    void join(List<ProcessRank> ranks, Setup setup) {
        startJoining(ranks, setup).forEach(Call::get);
    }

    /** No other program has ports in these namespaces. */
    List<Call<Void>> startJoining(List<ProcessRank> ranks, Setup setup) {
        List<String> peers = IntStream.range(0, ranks.size())
                .mapToObj(rank -> address(hostOf(ranks.get(rank))) + ":" + (7000 + rank))
                .toList();
        return IntStream.range(0, ranks.size())
                .mapToObj(rank -> ranks.get(rank)
                        .start(seat -> seat.use(new P2PComm(peers.get(rank), peers, setup.options()))
                                .init()))
                .toList();
    }

    /** Has a host reset its connections with these hosts, of which it may be one, from now on. */
    void reset(int host, Direction direction, List<Integer> others) {
        String addresses =
                "{ " + String.join(", ", others.stream().map(Hosts::address).toList()) + " }";
        hosts.get(host)
                .resetConnections(
                        direction == Direction.OUT ? List.of() : List.of("ip saddr " + addresses),
                        direction == Direction.IN ? List.of() : List.of("ip daddr " + addresses));
    }

    void heal(int host) {
        hosts.get(host).run("nft flush ruleset");
    }

    Namespaces.Host get(int host) {
        return hosts.get(host);
    }

    @Override
    public void close() {
        hostsOfRanks.keySet().forEach(ProcessRank::kill);
        network.close();
    }
}
