package io.p2pcomm.internal.cli.launch;

import io.p2pcomm.internal.cli.rank.Note;
import java.util.Comparator;
import java.util.List;
import java.util.Optional;

/**
 * Which rank failed first. The order of exits does not tell: a rank that throws closes its communicator on the way out,
 * and the ranks that then fail can be gone before it is.
 */
record Verdict(int status, String message) {
    /** Judges a job in which some rank has exited badly. */
    static Verdict of(List<Ending> ranks) {
        return culprit(ranks)
                .map(first -> new Verdict(
                        Math.max(1, first.status()), "rank " + first.rank() + " failed first: " + first.describe()))
                .orElseGet(() -> fromFollowers(ranks));
    }

    static Optional<Ending> culprit(List<Ending> ranks) {
        return ranks.stream()
                .filter(rank -> rank.certainlyAtFault() || (rank.exitedBadly() && !rank.follows()))
                .min(Comparator.comparing((Ending rank) -> !rank.certainlyAtFault())
                        .thenComparingLong(Ending::firstSignNanos));
    }

    /** The rank at fault is frozen, left early with status 0, or is on another host; or the ranks disagree. */
    private static Verdict fromFollowers(List<Ending> ranks) {
        Ending witness = ranks.stream()
                .filter(Ending::exitedBadly)
                .min(Comparator.comparingLong(Ending::firstSignNanos))
                .orElseThrow();
        if (!(witness.note() instanceof Note.Follows(int blamed, String message))) {
            throw new IllegalStateException("rank " + witness.rank() + " follows nobody");
        }
        // A subgroup has numbers of its own, so the blamed number is only repeated where no other rank comes into
        // question.
        List<Integer> others =
                ranks.stream().filter(rank -> !rank.follows()).map(Ending::rank).toList();
        String who = others.equals(List.of(blamed)) ? "rank " + blamed + " failed first" : "the job failed";
        return new Verdict(witness.status(), who + ", as rank " + witness.rank() + " reports: " + message);
    }
}
