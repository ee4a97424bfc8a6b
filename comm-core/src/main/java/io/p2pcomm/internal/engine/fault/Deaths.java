package io.p2pcomm.internal.engine.fault;

import io.p2pcomm.internal.engine.progress.Deadlines;
import java.time.Duration;
import java.util.BitSet;
import java.util.HashMap;
import java.util.Map;

/**
 * Which of the peers that a rank has lost count as ended in a shrink. A closed connection proves nothing, since a firewall can
 * reset it. A witness has to have seen the process go: a neighbour, which is a rank on the same host, or its launcher.
 *
 * <p>The end of a rank does not count for those whom its vote has left out, or they could go on beside the side that it voted
 * for. So a rank tells its witnesses before it votes, and they keep its end from those ranks. It cannot tell a neighbour whose
 * connection it has lost. Instead, neighbours watch each other for only half of the time for which they hold their votes.
 * {@code models/shrink.pml} checks the rule. Times are {@link System#nanoTime} values.
 */
final class Deaths {
    /** A process's sockets close before its launcher sees it go, by seconds if it has much GPU memory to give back. */
    private static final Duration WITNESS_WAIT = Duration.ofSeconds(5);

    /** When the connection between two living ranks is reset, the lower votes first, so that the rest all take its side. */
    private static final long HEAD_START_NANOS = 250_000_000;

    private final int ownRank;
    private final Witnesses witnesses;
    private final long waitNanos;
    private final BitSet ended = new BitSet();

    /** When each peer's connection was lost. */
    private final Map<Integer, Long> lostAt = new HashMap<>();

    /** Lost neighbours whose processes this rank still looks at. */
    private final BitSet watched = new BitSet();

    /** By rank, whom its votes have left out. Known for this rank and its neighbours. */
    private final Map<Integer, BitSet> leftOut = new HashMap<>();

    Deaths(int ownRank, Witnesses witnesses, Duration shortestTimeout) {
        this.ownRank = ownRank;
        this.witnesses = witnesses;
        this.waitNanos = Math.min(WITNESS_WAIT.toNanos(), Deadlines.nanos(shortestTimeout));
    }

    boolean hasEnded(int peer) {
        return ended.get(peer);
    }

    void markEnded(int peer) {
        ended.set(peer);
    }

    /** Notes a lost connection. A neighbour is watched only if it may have died without first losing this rank. */
    void onLost(int peer, boolean watch, long now) {
        lostAt.put(peer, now);
        watched.set(peer, watch && witnesses.isNeighbour(peer));
    }

    boolean isWatched(int peer) {
        return watched.get(peer);
    }

    /** Looks at a watched neighbour, and returns whether the watch is over. It has then ended, or else the time is up. */
    boolean watch(int peer, long now) {
        if (now - lostAt.getOrDefault(peer, now) <= waitNanos / 2) {
            if (!witnesses.seesGone(peer)) {
                return false;
            }
            ended.set(peer);
        }
        watched.clear(peer);
        return true;
    }

    /** Whether it is too soon to vote for a side without a lost peer. A side that has a majority anyway needs no witness. */
    boolean isTooSoonToLeaveOut(int peer, boolean hasMajority, long now) {
        Long since = lostAt.get(peer);
        boolean needsWitness = !hasMajority || witnesses.isNeighbour(peer);
        long holdNanos = needsWitness ? waitNanos : peer < ownRank ? HEAD_START_NANOS : 0;
        return since != null && now - since < holdNanos;
    }

    /** Adds to those whom a rank's votes have left out, and returns the ones that are new. */
    BitSet addLeftOut(int voter, BitSet peers) {
        BitSet known = leftOut.computeIfAbsent(voter, _ -> new BitSet());
        BitSet added = (BitSet) peers.clone();
        added.andNot(known);
        known.or(added);
        return added;
    }

    boolean hasLeftOut(int voter, int peer) {
        BitSet known = leftOut.get(voter);
        return known != null && known.get(peer);
    }
}
