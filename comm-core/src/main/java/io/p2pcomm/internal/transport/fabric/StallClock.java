package io.p2pcomm.internal.transport.fabric;

/**
 * Times how long a link's frames have gone unacknowledged. The link asks its peer about them over TCP, and time counts only
 * while the peer answers, so that a frozen peer is left to the heartbeats.
 */
final class StallClock {
    /** A longer gap between two answers means that one of the ranks was not running, which is no stall of the fabric. */
    private static final long LONGEST_ROUND_NANOS = 5 * Fabric.CHECK_NANOS;

    private long acknowledgedAtCheck;
    private long acknowledgedWhenAsked;
    private long askedAt;
    private boolean awaitsAnswer;
    private long stalledNanos;

    /** Takes the link's counts of frames at a regular check, and returns whether the peer has to be asked now. */
    boolean check(long acknowledged, long written, long now) {
        if (acknowledged != acknowledgedAtCheck || acknowledged == written) {
            acknowledgedAtCheck = acknowledged;
            stalledNanos = 0;
            return false;
        }
        if (awaitsAnswer) {
            return false;
        }
        awaitsAnswer = true;
        acknowledgedWhenAsked = acknowledged;
        askedAt = stalledNanos == 0 ? now : askedAt;
        return true;
    }

    void onAnswer(long acknowledged, long now) {
        awaitsAnswer = false;
        if (acknowledged == acknowledgedWhenAsked) {
            stalledNanos += Math.min(now - askedAt, LONGEST_ROUND_NANOS);
            askedAt = now;
        }
    }

    long stalledNanos() {
        return stalledNanos;
    }
}
