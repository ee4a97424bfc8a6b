package io.p2pcomm.internal.engine.group;

import io.p2pcomm.Algorithm;
import io.p2pcomm.internal.collective.Planner;
import io.p2pcomm.internal.engine.call.Members;
import io.p2pcomm.internal.schedule.Topology;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;

/**
 * The settings, and the facts about the job, that an engine works by.
 *
 * @param shortestPeerTimeout the least of all ranks' peer timeouts, which sets the pace of heartbeats
 * @param hosts for each rank, a number shared by exactly the ranks that it shares memory with
 * @param crowdedHere whether this machine has more ranks than cores, so that spinning would starve a peer
 * @param crowdedAnywhere whether any machine of the job has
 * @param sharesProcess whether another rank of the job is in this process
 */
public record Tuning(
        Duration peerTimeout,
        Duration shortestPeerTimeout,
        Duration operationTimeout,
        Duration shutdownTimeout,
        Set<Algorithm> forced,
        List<Integer> hosts,
        boolean crowdedHere,
        boolean crowdedAnywhere,
        boolean sharesProcess,
        Observation observation) {
    Planner plannerFor(Members members) {
        List<Integer> hostOfMember = new ArrayList<>();
        for (int member = 0; member < members.size(); member++) {
            hostOfMember.add(hosts.get(members.jobRank(member)));
        }
        return new Planner(new Topology(members.rank(), List.copyOf(hostOfMember), crowdedAnywhere), forced);
    }
}
