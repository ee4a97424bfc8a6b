package io.p2pcomm.internal.collective;

import io.p2pcomm.internal.schedule.Topology;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/** Which ranks share memory. Hosts are numbered in the order of their lowest ranks. */
final class Hosts {
    private final List<List<Integer>> ranksByHost;
    private final int rank;
    private final int myHost;
    private final int smallest;
    private final boolean interleaved;

    Hosts(Topology topology) {
        Map<Integer, List<Integer>> byId = new LinkedHashMap<>();
        List<Integer> ids = topology.hosts();
        for (int r = 0; r < ids.size(); r++) {
            byId.computeIfAbsent(ids.get(r), _ -> new ArrayList<>()).add(r);
        }
        ranksByHost = List.copyOf(byId.values());
        rank = topology.rank();
        myHost = List.copyOf(byId.keySet()).indexOf(ids.get(rank));
        smallest = ranksByHost.stream().mapToInt(List::size).min().orElseThrow();
        interleaved = ranksByHost.stream().anyMatch(ranks -> ranks.getLast() - ranks.getFirst() >= ranks.size());
    }

    int count() {
        return ranksByHost.size();
    }

    int myHost() {
        return myHost;
    }

    List<Integer> ranksOn(int host) {
        return ranksByHost.get(host);
    }

    /** The number of ranks on the host that has fewest. */
    int smallest() {
        return smallest;
    }

    /** Whether some host's ranks are not consecutive. */
    boolean interleaved() {
        return interleaved;
    }

    /** The ranks on this host. */
    Team local() {
        List<Integer> ranks = ranksOn(myHost);
        return new Team(ranks.indexOf(rank), ranks.size(), ranks::get);
    }

    /** The rank at one local position on every host, standing for that host; the position has to be below {@link #smallest}. */
    Team across(int position) {
        int[] ranksBefore = new int[count() + 1];
        for (int host = 0; host < count(); host++) {
            ranksBefore[host + 1] = ranksBefore[host] + ranksOn(host).size();
        }
        return new Team(myHost, count(), host -> ranksOn(host).get(position), host -> ranksBefore[host]);
    }
}
