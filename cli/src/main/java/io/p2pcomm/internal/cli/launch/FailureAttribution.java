package io.p2pcomm.internal.cli.launch;

import java.util.Comparator;
import java.util.List;
import java.util.Optional;

/**
 * Which rank failed first. The order of exits does not tell: a rank that throws closes its communicator on the way out,
 * and the ranks that then fail can be gone before it is.
 */
record FailureAttribution(int status, String message) {
    /** Judges a job in which some rank has exited badly. */
    static FailureAttribution of(List<RankState> ranks) {
        return culprit(ranks)
                .map(first -> new FailureAttribution(
                        Math.max(1, first.status()), "rank " + first.rank() + " failed first: " + first.describe()))
                .orElseGet(() -> fromFollowers(ranks));
    }

    static Optional<RankState> culprit(List<RankState> ranks) {
        return ranks.stream()
                .filter(rank -> rank.certainlyAtFault() || (rank.exitedBadly() && !rank.follows()))
                .min(Comparator.comparing((RankState rank) -> !rank.certainlyAtFault())
                        .thenComparingLong(RankState::firstSignNanos));
    }

    /** The rank at fault is frozen, left early with status 0, or is on another host; or the ranks disagree. */
    private static FailureAttribution fromFollowers(List<RankState> ranks) {
        RankState witness = ranks.stream()
                .filter(RankState::exitedBadly)
                .min(Comparator.comparingLong(RankState::firstSignNanos))
                .orElseThrow();
        if (!(witness.note() instanceof FailureReport.Follows(int blamed, boolean asLaunched, String message))) {
            throw new IllegalStateException("rank " + witness.rank() + " follows nobody");
        }
        // A subgroup has numbers of its own, so such a number is only repeated where no other rank comes into
        // question.
        List<Integer> others = ranks.stream()
                .filter(rank -> !rank.follows())
                .map(RankState::rank)
                .toList();
        String who =
                asLaunched || others.equals(List.of(blamed)) ? "rank " + blamed + " failed first" : "the job failed";
        return new FailureAttribution(witness.status(), who + ", as rank " + witness.rank() + " reports: " + message);
    }
}
