package io.p2pcomm.internal.bootstrap;

/** Who a dialer is and whom it wants. {@code job} is a {@linkplain Signer#digest digest} of what names the job. */
record Hello(int from, int to, int worldSize, String job) {
    /** Stands for the rendezvous where a rank is expected. */
    static final int RENDEZVOUS = -1;

    /** Returns what a listener says to this, given who it is. */
    Verdict judgedBy(int listener, int listenersWorldSize, String listenersJob) {
        if ((to == RENDEZVOUS) != (listener == RENDEZVOUS)) {
            return Verdict.OTHER_JOB;
        }
        if (worldSize != listenersWorldSize) {
            return Verdict.OTHER_SIZE;
        }
        if (!job.equals(listenersJob)) {
            return Verdict.OTHER_JOB;
        }
        if (to != listener || from < 0 || from >= worldSize) {
            return Verdict.OTHER_RANK;
        }
        return from == listener ? Verdict.RANK_TAKEN : Verdict.WELCOME;
    }
}
