package io.p2pcomm;

/** Two ranks disagree on what they are doing. The message shows what each of them called. */
public final class MismatchException extends CommException {
    private static final long serialVersionUID = 1;

    /** Creates the exception. */
    public MismatchException(String message) {
        super(message);
    }
}
