package io.p2pcomm.internal.schedule;

import java.util.List;

/**
 * A group as one of its ranks sees it. Everything but {@code rank} is the same on all of them.
 *
 * @param hosts for each rank, a number that it has in common with exactly the ranks that it shares memory with; ranks
 *     of one host need not be neighbours, and over TCP alone all numbers differ
 * @param crowded whether some host has more ranks than cores
 */
public record Topology(int rank, List<Integer> hosts, boolean crowded) {
    public int size() {
        return hosts.size();
    }
}
