package io.p2pcomm.internal.cli.launch;

import java.time.Duration;
import java.util.Optional;

/**
 * What a launcher does when a rank fails, and how long ranks have to end.
 *
 * @param keepGoing whether the others are left running
 * @param maxRestarts how often all ranks are started again
 * @param replacements how many lost ranks get a new process, while the others keep going
 * @param grace the time between SIGTERM and SIGKILL, if the user has chosen one
 */
public record FailurePolicy(boolean keepGoing, int maxRestarts, int replacements, Optional<Duration> grace) {
    /** The first failure ends the job. */
    public static final FailurePolicy DEFAULT = new FailurePolicy(false, 0, 0, Optional.empty());

    /** Kubernetes and Slurm kill the launcher itself after 30 s. */
    private static final Duration PREEMPTION_GRACE = Duration.ofSeconds(25);

    private static final Duration FAILURE_GRACE = Duration.ofSeconds(3);

    /** Refuses what makes no sense, in the words of launch's options. */
    public FailurePolicy {
        if (maxRestarts < 0) {
            throw new IllegalArgumentException("--max-restarts is 0 or more, not " + maxRestarts);
        } else if (replacements < 0) {
            throw new IllegalArgumentException("--replace is 0 or more, not " + replacements);
        } else if (replacements > 0 && maxRestarts > 0) {
            throw new IllegalArgumentException("--replace and --max-restarts do not go together: choose one");
        }
    }

    Duration graceAfterSigterm() {
        return grace.orElse(PREEMPTION_GRACE);
    }

    /** Also after Ctrl-C and a hang-up. */
    Duration graceAfterFailure() {
        return grace.orElse(FAILURE_GRACE);
    }
}
