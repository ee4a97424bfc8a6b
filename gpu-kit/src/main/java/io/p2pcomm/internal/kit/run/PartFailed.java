package io.p2pcomm.internal.kit.run;

/** Ends a part that went wrong in a way that the message explains without a stack trace. */
public final class PartFailed extends RuntimeException {
    private static final long serialVersionUID = 1;

    public PartFailed(String reason) {
        super(reason);
    }
}
