package io.p2pcomm.internal.engine;

import io.p2pcomm.Algorithm;
import java.time.Duration;
import java.util.List;
import java.util.Set;

/**
 * The settings, and the facts about the job, that an engine works by.
 *
 * @param shortestPeerTimeout the least of all ranks' peer timeouts, which sets the pace of heartbeats
 * @param hosts for each rank, a number shared by exactly the ranks that it shares memory with
 * @param crowdedHere whether this machine has more ranks than cores, so that spinning would starve a peer
 * @param crowdedAnywhere whether any machine of the job has
 */
public record Tuning(
        Duration peerTimeout,
        Duration shortestPeerTimeout,
        Duration operationTimeout,
        Duration shutdownTimeout,
        Set<Algorithm> forced,
        List<Integer> hosts,
        boolean crowdedHere,
        boolean crowdedAnywhere) {}
