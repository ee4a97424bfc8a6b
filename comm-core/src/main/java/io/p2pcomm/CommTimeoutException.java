package io.p2pcomm;

/** Joining, an operation or a shutdown passed its deadline. The message names the ranks that were awaited. */
public final class CommTimeoutException extends CommException {
    private static final long serialVersionUID = 1;

    /** Creates the exception. */
    public CommTimeoutException(String message) {
        super(message);
    }
}
