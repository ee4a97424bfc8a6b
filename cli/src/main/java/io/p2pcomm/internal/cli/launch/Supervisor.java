package io.p2pcomm.internal.cli.launch;

import java.io.IOException;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.TimeUnit;
import java.util.function.Consumer;

/** Watches the ranks of one host until all have ended, and ends them itself when one fails or the launcher is told to. */
final class Supervisor {
    /** After a failure, for the others to notice it and say what they saw. */
    private static final Duration TO_REPORT = Duration.ofSeconds(1);

    /** After a follower's exit, for the rank at fault to show itself. */
    private static final Duration TO_FIND_CULPRIT = Duration.ofSeconds(5);

    /** Between SIGTERM and SIGKILL. */
    private static final Duration TO_TERMINATE = Duration.ofSeconds(3);

    /** For a rank that is stopped to be continued, once all others have ended. */
    private static final Duration TO_WAKE = Duration.ofSeconds(10);

    private final JobOutput output;
    private final List<RankProcess> ranks = new CopyOnWriteArrayList<>();
    private final BlockingQueue<RankProcess> exits = new LinkedBlockingQueue<>();
    private volatile boolean cancelled;

    Supervisor(JobOutput output) {
        this.output = output;
    }

    void start(int rank, List<String> command, Consumer<Map<String, String>> environment) throws IOException {
        if (!cancelled) {
            ranks.add(RankProcess.start(rank, command, environment, output, exits::add));
        }
    }

    /** Returns the job's exit status. */
    int await(boolean keepGoing) throws InterruptedException {
        if (keepGoing) {
            awaitAll();
        } else if (awaitFailure()) {
            awaitEvidence();
        }
        if (running() == 0) {
            drain();
        }
        List<RankState> endings = endings();
        stop();
        if (cancelled || endings.stream().noneMatch(RankState::exitedBadly)) {
            return cancelled ? 1 : 0;
        }
        FailureAttribution verdict = FailureAttribution.of(endings);
        output.say(verdict.message());
        return verdict.status();
    }

    /** Ends the job without a verdict. */
    void cancel() {
        cancelled = true;
        try {
            stop();
            output.endLine();
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
        }
    }

    private boolean awaitFailure() throws InterruptedException {
        for (int i = 0; i < ranks.size(); i++) {
            if (exits.take().ending().exitedBadly()) {
                return true;
            }
        }
        return false;
    }

    private void awaitEvidence() throws InterruptedException {
        long start = System.nanoTime();
        while (running() > 0) {
            Duration patience = FailureAttribution.culprit(endings()).isPresent() ? TO_REPORT : TO_FIND_CULPRIT;
            if (System.nanoTime() - start > patience.toNanos()) {
                return;
            }
            var _ = exits.poll(100, TimeUnit.MILLISECONDS);
        }
    }

    private void awaitAll() throws InterruptedException {
        int ended = 0;
        while (ended < ranks.size()) {
            RankProcess exited = exits.poll(TO_WAKE.toMillis(), TimeUnit.MILLISECONDS);
            if (exited != null) {
                ended++;
                RankState ending = exited.ending();
                if (ending.exitedBadly() && running() > 0 && !cancelled) {
                    output.say("rank " + ending.rank() + " failed: " + ending.describe() + "; the others keep going");
                }
            } else if (ended > 0) {
                killIfAllStopped();
            }
        }
    }

    /** Survivors that shrank away from a frozen rank have finished, and it would hold the launcher for ever. */
    private void killIfAllStopped() throws InterruptedException {
        List<RankProcess> left =
                ranks.stream().filter(rank -> rank.ending().isRunning()).toList();
        if (left.stream().allMatch(RankProcess::isStopped)) {
            for (RankProcess rank : left) {
                output.say("killing rank " + rank.ending().rank() + ", which is stopped and has outlived the others");
                rank.killAt(System.nanoTime());
            }
        }
    }

    private void stop() throws InterruptedException {
        ranks.forEach(RankProcess::terminate);
        long deadline = System.nanoTime() + TO_TERMINATE.toNanos();
        for (RankProcess rank : ranks) {
            rank.killAt(deadline);
        }
        drain();
    }

    private void drain() throws InterruptedException {
        for (RankProcess rank : ranks) {
            rank.drain();
        }
    }

    private List<RankState> endings() {
        return ranks.stream().map(RankProcess::ending).toList();
    }

    private long running() {
        return endings().stream().filter(RankState::isRunning).count();
    }
}
