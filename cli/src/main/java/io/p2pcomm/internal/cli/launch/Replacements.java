package io.p2pcomm.internal.cli.launch;

import io.p2pcomm.internal.cli.rank.FailureReport;
import java.io.IOException;
import java.util.HashSet;
import java.util.List;
import java.util.Set;

/** Starts new processes for lost ranks under {@code --replace}, and ends those that nobody is left to take in. */
final class Replacements {
    /** Starts a process as one of this host's ranks. */
    @FunctionalInterface
    interface RankStarter {
        RankProcess start(int rank) throws IOException;
    }

    private final LocalRanks ranks;
    private final LauncherGroup launchers;
    private final RankStarter starter;
    private final JobOutput output;
    private final int limit;
    private final Set<RankProcess> started = new HashSet<>();

    /** Processes whose ends are no failure of the job, if that finishes. */
    private final Set<RankProcess> excused = new HashSet<>();

    private final Set<RankProcess> killed = new HashSet<>();
    private boolean finishedHere;

    Replacements(LocalRanks ranks, LauncherGroup launchers, RankStarter starter, JobOutput output, int limit) {
        this.ranks = ranks;
        this.launchers = launchers;
        this.starter = starter;
        this.output = output;
        this.limit = limit;
    }

    /** Returns whether the rank, which has ended, has been replaced. */
    boolean onExit(RankProcess rank) throws IOException, InterruptedException {
        if (limit > 0) {
            launchers.reportMembers(hasMembers());
        }
        if (!rank.state().exitedBadly()) {
            if (!finishedHere && limit > 0) {
                launchers.reportFinish();
            }
            finishedHere = true;
            return false;
        }
        if (isFinished() && started.size() < limit && killed.contains(rank)) {
            // The survivors have finished before its replacement could be started.
            excused.add(rank);
        }
        if (started.size() == limit || isFinished() || !mayHaveMembers()) {
            return false;
        }
        rank.drain();
        ranks.kill(rank);
        excused.add(rank);
        output.say("rank " + rank.rank() + " failed: " + rank.state().describe() + "; starting replacement "
                + (started.size() + 1) + " of " + limit);
        started.add(starter.start(rank.rank()));
        return true;
    }

    /** Acts on what ranks and other launchers have said. */
    void advance() throws InterruptedException {
        if (limit == 0) {
            return;
        }
        for (RankProcess rank : ranks.all()) {
            for (FailureReport.LeftBehind process; (process = rank.nextLeftBehind()) != null; ) {
                if (!killIfHere(process)) {
                    launchers.reportLeftBehind(process);
                }
            }
        }
        for (FailureReport.LeftBehind process; (process = launchers.nextLeftBehind()) != null; ) {
            var _ = killIfHere(process);
        }
        launchers.reportMembers(hasMembers());
        List<RankProcess> running = ranks.running();
        if (running.stream().allMatch(this::isWaiting) && (isFinished() || !mayHaveMembers())) {
            for (RankProcess newcomer : running) {
                excused.add(newcomer);
                kill(newcomer);
            }
        }
    }

    private boolean killIfHere(FailureReport.LeftBehind process) throws InterruptedException {
        for (RankProcess rank : ranks.all()) {
            if (rank.rank() == process.rank() && rank.handle().pid() == process.pid()) {
                if (rank.isRunning()) {
                    output.say("killing rank " + rank.rank() + ", which the others have given up");
                    kill(rank);
                }
                return true;
            }
        }
        return false;
    }

    private void kill(RankProcess rank) throws InterruptedException {
        killed.add(rank);
        ranks.kill(rank);
    }

    boolean hasKilled() {
        return !killed.isEmpty();
    }

    /** Whether a process's end counts toward the job's outcome. */
    boolean counts(RankProcess rank) {
        return !excused.contains(rank) || (!isFinished() && !started.contains(rank));
    }

    private boolean isWaiting(RankProcess rank) {
        return started.contains(rank) && !rank.hasJoined();
    }

    private boolean isFinished() {
        return finishedHere || launchers.finishedElsewhere();
    }

    /** With no member left, replacements would wait in vain. */
    private boolean mayHaveMembers() {
        return hasMembers() || launchers.othersMayHaveMembers();
    }

    private boolean hasMembers() {
        return ranks.all().stream()
                .anyMatch(rank -> !isWaiting(rank) && !rank.state().exitedBadly());
    }
}
