package io.p2pcomm.internal.cli.launch;

import java.io.IOException;
import java.time.Duration;
import java.util.List;
import java.util.Optional;

/** Watches one attempt's ranks until all have ended, and ends them itself when one fails or the launcher is told to. */
final class Supervisor {
    /**
     * How an attempt ended on this host.
     *
     * @param failure empty if all ranks succeeded or the job was cancelled
     * @param anyFinished whether some rank exited with 0 by itself
     */
    record Outcome(Optional<FailureAttribution> failure, boolean anyFinished) {}

    static final FailureAttribution FAILED_ELSEWHERE = new FailureAttribution(1, "the job failed on another host");

    private static final Duration POLL = Duration.ofMillis(50);

    /** After a failure, for the others to notice it and say what they saw. */
    private static final Duration TO_REPORT = Duration.ofSeconds(1);

    /** After a follower's exit, for the rank at fault to show itself. */
    private static final Duration TO_FIND_CULPRIT = Duration.ofSeconds(5);

    /** For a rank that is stopped to be continued, once all others have ended. */
    private static final Duration TO_WAKE = Duration.ofSeconds(10);

    private final LocalRanks ranks;
    private final LauncherGroup launchers;
    private final FailurePolicy policy;
    private final Cancellation cancellation;
    private final JobOutput output;
    private final Replacements replacements;

    /** Whether a rank has died of a SIGKILL that was not the launcher's. */
    private boolean killedFromOutside;

    private boolean killedAny;

    Supervisor(
            LocalRanks ranks,
            LauncherGroup launchers,
            FailurePolicy policy,
            Cancellation cancellation,
            JobOutput output,
            Replacements replacements) {
        this.replacements = replacements;
        this.ranks = ranks;
        this.launchers = launchers;
        this.policy = policy;
        this.cancellation = cancellation;
        this.output = output;
    }

    /** Returns once no rank is left and all output has been passed on. */
    Outcome await() throws IOException, InterruptedException {
        if (policy.keepGoing()) {
            awaitAll();
        } else if (awaitFailure()) {
            awaitEvidence();
        }
        if (ranks.running().isEmpty()) {
            ranks.drain();
        }
        // Taken before the launcher's own signals add to the failures.
        List<RankState> states = states();
        states.forEach(this::noteKill);
        Optional<FailureAttribution> failure = Optional.empty();
        if (states.stream().anyMatch(RankState::exitedBadly)) {
            failure = Optional.of(FailureAttribution.of(states));
        } else if (states.stream().anyMatch(RankState::isRunning)) {
            failure = Optional.of(FAILED_ELSEWHERE);
        }
        if (failure.isPresent() || cancellation.isRequested()) {
            endAll();
        }
        ranks.release();
        ranks.drain();
        boolean anyFinished = states.stream().anyMatch(state -> state.status() == 0);
        return new Outcome(cancellation.isRequested() ? Optional.empty() : failure, anyFinished);
    }

    private void noteKill(RankState state) {
        killedFromOutside |= !killedAny && !replacements.hasKilled() && state.diedOfSigkill();
    }

    boolean sawKillFromOutside() {
        return killedFromOutside;
    }

    private boolean awaitFailure() throws InterruptedException {
        for (int left = ranks.all().size(); left > 0 && !cancellation.isRequested(); ) {
            RankProcess exited = ranks.nextExit(POLL);
            if (exited == null ? launchers.failedElsewhere() : exited.state().exitedBadly()) {
                return true;
            }
            if (exited != null) {
                left--;
                launchers.reportFinish();
            }
        }
        return false;
    }

    private void awaitEvidence() throws InterruptedException {
        long start = System.nanoTime();
        while (!ranks.running().isEmpty() && !cancellation.isRequested()) {
            List<RankState> states = states();
            boolean onlyFollowers = states.stream().anyMatch(RankState::exitedBadly)
                    && FailureAttribution.culprit(states).isEmpty();
            if (System.nanoTime() - start > (onlyFollowers ? TO_FIND_CULPRIT : TO_REPORT).toNanos()) {
                return;
            }
            var _ = ranks.nextExit(POLL);
        }
    }

    private void awaitAll() throws IOException, InterruptedException {
        int ended = 0;
        long quietSince = System.nanoTime();
        while (ended < ranks.all().size() && !cancellation.isRequested()) {
            replacements.advance();
            RankProcess exited = ranks.nextExit(POLL);
            if (exited != null) {
                ended++;
                quietSince = System.nanoTime();
                onExit(exited);
            } else if (ended == 0 && !launchers.othersHaveEnded()) {
                quietSince = System.nanoTime();
            } else if (System.nanoTime() - quietSince > TO_WAKE.toNanos()) {
                quietSince = System.nanoTime();
                killIfAllStopped();
            }
        }
    }

    private void onExit(RankProcess rank) throws IOException, InterruptedException {
        if (cancellation.isRequested()) {
            return;
        }
        noteKill(rank.state());
        if (replacements.onExit(rank) || !rank.state().exitedBadly() || !replacements.counts(rank)) {
            return;
        }
        if (!ranks.running().isEmpty()) {
            output.say("rank " + rank.rank() + " failed: " + rank.state().describe() + "; the others keep going");
        }
    }

    /** Survivors that shrank away from a frozen rank have finished, and it would hold the launcher for ever. */
    private void killIfAllStopped() throws InterruptedException {
        List<RankProcess> left = ranks.running();
        if (left.stream().map(RankProcess::handle).allMatch(Processes::isStopped)) {
            for (RankProcess rank : left) {
                output.say("killing rank " + rank.rank() + ", which is stopped and has outlived the others");
                killedAny = true;
                ranks.kill(rank);
            }
        }
    }

    private void endAll() throws InterruptedException {
        long start = System.nanoTime();
        boolean afterFailure = !cancellation.isRequested();
        List<RankProcess> killed = ranks.end(() -> {
            long now = System.nanoTime();
            return cancellation.isOverdue(now)
                    || (afterFailure
                            && now - start >= policy.graceAfterFailure().toNanos());
        });
        ranks.drain();
        for (RankProcess rank : killed) {
            output.say("rank " + rank.rank() + " was killed, as it had not ended in time after SIGTERM (see --grace)");
        }
    }

    private List<RankState> states() {
        return ranks.all().stream()
                .filter(replacements::counts)
                .map(RankProcess::state)
                .toList();
    }
}
