package io.p2pcomm.internal.engine.call;

import io.p2pcomm.CommAbortedException;
import io.p2pcomm.CommException;
import io.p2pcomm.CommTimeoutException;
import io.p2pcomm.MismatchException;
import io.p2pcomm.PeerFailedException;
import org.jspecify.annotations.Nullable;

/**
 * Why an operation or a group cannot go on. It travels to the other ranks as it is, so all of them name the same rank.
 *
 * @param culprit the rank at fault, as the job numbers it
 */
public record Failure(
        Kind kind, int culprit, String detail, @Nullable Throwable cause) {
    /** The order is part of the wire format. */
    public enum Kind {
        /** The process is known to have ended. */
        EXITED,
        /** The rank does not answer, and may be running still. */
        SILENT,
        /** A connection with the rank has closed, and nobody has seen its process go. */
        LOST,
        ABORTED,
        LEFT,
        MISMATCH,
        TIMEOUT,
        /** The rank called shrink, which ends the group for all. */
        SHRINKING,
        /** A shrink could not be had. */
        REFUSED
    }

    public Failure(Kind kind, int culprit, String detail) {
        this(kind, culprit, detail, null);
    }

    /** Makes the exception for a call on a group; {@code during} names the call. */
    public CommException toException(Members group, String during) {
        Members members = group.shown();
        String who = members.name(culprit);
        int rank = members.rankOf(culprit);
        String where = during.isEmpty() ? "" : during + " failed: ";
        return switch (kind) {
            case EXITED -> new PeerFailedException(rank, where + who + " died: " + detail);
            case SILENT -> new PeerFailedException(rank, where + who + " was given up: " + detail);
            case LOST -> new PeerFailedException(rank, where + who + " was lost: " + detail);
            case LEFT -> new PeerFailedException(rank, where + who + " has left: " + detail);
            case ABORTED ->
                rank == members.rank()
                        ? ownAbort(where + "this rank aborted: " + detail)
                        : new PeerFailedException(rank, where + who + " aborted: " + detail);
            case MISMATCH -> new MismatchException(detail);
            case TIMEOUT -> new CommTimeoutException(detail);
            case SHRINKING -> new CommException(where + who + " has called shrink() on this communicator");
            case REFUSED -> new CommException(where + detail);
        };
    }

    /** Only a rank's own abort has a cause, as a cause does not travel. */
    private CommException ownAbort(String message) {
        CommException exception = new CommAbortedException(message);
        if (cause != null) {
            exception.initCause(cause);
        }
        return exception;
    }
}
