package io.p2pcomm.internal.cli.launch;

import java.time.Duration;

/** The signals that have told the launcher to end the job. Their threads write, and the supervising thread reads. */
final class Cancellation {
    static final int SIGINT = 2;
    static final int SIGTERM = 15;

    /** A wrapper such as timeout(1) sends one signal twice, to the process and to its group. That is no second Ctrl-C. */
    private static final Duration ECHO = Duration.ofSeconds(1);

    private final FailurePolicy policy;
    private int firstSignal;
    private long firstSignalNanos;
    private Duration grace = Duration.ZERO;
    private boolean interrupted;

    Cancellation(FailurePolicy policy) {
        this.policy = policy;
    }

    /** Notes a signal, and returns whether it insists on an earlier one. A later signal can only shorten the grace. */
    synchronized boolean request(int signal, long nowNanos) {
        Duration allowed = signal == SIGTERM ? policy.graceAfterSigterm() : policy.graceAfterFailure();
        if (firstSignal == 0) {
            firstSignal = signal;
            firstSignalNanos = nowNanos;
            grace = allowed;
        }
        Duration elapsed = Duration.ofNanos(nowNanos - firstSignalNanos);
        boolean insists = elapsed.compareTo(ECHO) > 0;
        Duration end = signal == SIGINT && interrupted && insists ? elapsed : elapsed.plus(allowed);
        if (end.compareTo(grace) < 0) {
            grace = end;
        }
        interrupted |= signal == SIGINT;
        return insists;
    }

    synchronized boolean isRequested() {
        return firstSignal != 0;
    }

    /** Whether a signal has come and the ranks have had their time. */
    synchronized boolean isOverdue(long nowNanos) {
        return isRequested() && nowNanos - firstSignalNanos >= grace.toNanos();
    }

    /** The exit status that a shell would report for the first signal. */
    synchronized int status() {
        return 128 + firstSignal;
    }
}
