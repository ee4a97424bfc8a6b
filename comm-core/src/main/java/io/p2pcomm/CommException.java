package io.p2pcomm;

import org.jspecify.annotations.Nullable;

/** A communicator could not do what was asked. The subclasses are the failures that a program may want to tell apart. */
public class CommException extends RuntimeException {
    private static final long serialVersionUID = 1;

    /** Creates an exception with no cause. */
    public CommException(String message) {
        super(message);
    }

    /** Creates an exception with a cause. */
    public CommException(String message, @Nullable Throwable cause) {
        super(message, cause);
    }
}
