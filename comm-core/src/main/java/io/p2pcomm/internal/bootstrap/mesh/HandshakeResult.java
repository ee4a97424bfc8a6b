package io.p2pcomm.internal.bootstrap.mesh;

/** How a handshake ended. The order is part of the wire format: add at the end. */
public enum HandshakeResult {
    WELCOME("welcome"),
    NOT_OURS("it does not speak the P2PComm protocol"),
    OTHER_VERSION("the two have different P2PComm protocol versions"),
    OTHER_SECRET("the two have different secrets (hosts that do not share a home folder need the same P2PCOMM_SECRET)"),
    OTHER_SIZE("the two have different world sizes, or peer lists of different lengths"),
    OTHER_JOB("the two have different peer lists, or belong to different jobs"),
    OTHER_RANK("the address leads to another rank"),
    RANK_TAKEN("another process has already joined as that rank"),
    CROSSED("the two dialed each other at once"),
    OTHER_ENCRYPTION("only one of the two encrypts (set P2PCOMM_ENCRYPT alike on every rank and launcher)");

    private final String reason;

    HandshakeResult(String reason) {
        this.reason = reason;
    }

    public String reason() {
        return reason;
    }

    /** Tells whether somebody has probably set a rank up wrongly, and would want to hear before the deadline. */
    public boolean deservesWarning() {
        return this == OTHER_VERSION
                || this == OTHER_SECRET
                || this == OTHER_SIZE
                || this == OTHER_JOB
                || this == OTHER_ENCRYPTION;
    }
}
