package io.p2pcomm.internal.cli.launch;

import io.p2pcomm.internal.launcher.LaunchedRank;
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
        launchers.reportMembers(hasMembers());
        if (!rank.state().exitedBadly()) {
            if (!finishedHere) {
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
        launchers.reportMembers(hasMembers());
        for (RankProcess rank : ranks.all()) {
            for (LaunchedRank process; (process = rank.nextLeftBehind()) != null; ) {
                if (!killIfHere(process)) {
                    launchers.reportLeftBehind(process);
                }
            }
        }
        for (LaunchedRank process; (process = launchers.nextLeftBehind()) != null; ) {
            var _ = killIfHere(process);
        }
        List<RankProcess> running = ranks.running();
        if (running.stream().noneMatch(this::isMember) && (isFinished() || !mayHaveMembers())) {
            for (RankProcess rank : running) {
                if (isWaiting(rank) && excused.add(rank)) {
                    kill(rank);
                }
            }
        }
    }

    /** Returns whether the process is one of this host's. */
    private boolean killIfHere(LaunchedRank process) throws InterruptedException {
        for (RankProcess rank : ranks.all()) {
            if (rank.name().equals(process)) {
                if (limit > 0 && Processes.isRunning(rank.handle())) {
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
        return ranks.all().stream().anyMatch(this::isMember);
    }

    /** Whether the rank has finished the job or could take a newcomer in, which one that is frozen cannot. */
    private boolean isMember(RankProcess rank) {
        return !isWaiting(rank)
                && (rank.isRunning() ? !rank.isSilent() : !rank.state().exitedBadly());
    }
}
