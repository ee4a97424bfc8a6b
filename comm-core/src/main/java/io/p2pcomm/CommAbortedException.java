package io.p2pcomm;

/** This rank gave up: by an abort, a cancellation, or an interrupt, whose flag stays set. */
public final class CommAbortedException extends CommException {
    private static final long serialVersionUID = 1;

    /** Creates the exception. */
    public CommAbortedException(String message) {
        super(message);
    }
}
