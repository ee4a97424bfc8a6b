package io.p2pcomm;

import io.p2pcomm.internal.text.Text;
import org.jspecify.annotations.Nullable;

/** A communicator could not do what was asked. The subclasses are the failures that a program may want to tell apart. */
public class CommException extends RuntimeException {
    private static final long serialVersionUID = 1;

    /** Creates an exception with no cause. */
    public CommException(String message) {
        super(printable(message));
    }

    /** Creates an exception with a cause. */
    public CommException(String message, @Nullable Throwable cause) {
        super(printable(message), cause);
    }

    /** Messages quote users' names and paths, and end up in logs and on terminals. */
    private static @Nullable String printable(@Nullable String message) {
        return message == null ? null : Text.printable(message);
    }
}
