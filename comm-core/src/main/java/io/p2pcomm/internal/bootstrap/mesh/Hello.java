package io.p2pcomm.internal.bootstrap.mesh;

/**
 * What a dialer says of itself in the handshake.
 *
 * @param to the rank that it wants to reach, or {@link #RENDEZVOUS}
 * @param job a {@linkplain Signer#digest digest} of whatever names the job
 */
public record Hello(int from, int to, int worldSize, String job) {
    /** Stands for the rendezvous where a rank is expected. */
    public static final int RENDEZVOUS = -1;

    /** In place of the dialer's rank: a member of a running job, which looks for newcomers at the rendezvous. */
    public static final int MEMBER = -2;

    /** Returns a listener's answer, given its own rank, world size and job. */
    public HandshakeResult judgedBy(int listener, int listenersWorldSize, String listenersJob) {
        if ((to == RENDEZVOUS) != (listener == RENDEZVOUS)) {
            return HandshakeResult.OTHER_JOB;
        }
        if (worldSize != listenersWorldSize) {
            return HandshakeResult.OTHER_SIZE;
        }
        if (!job.equals(listenersJob)) {
            return HandshakeResult.OTHER_JOB;
        }
        if (to != listener || from < 0 || from >= worldSize) {
            return HandshakeResult.OTHER_RANK;
        }
        return from == listener ? HandshakeResult.RANK_TAKEN : HandshakeResult.WELCOME;
    }
}
