package io.p2pcomm.internal.message;

import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * Matches the receives and the messages of one context. A group has two: an even one for its collectives, and the next
 * for tagged messages, so the two kinds can never be confused.
 */
public abstract sealed class Mailbox permits CollectiveMailbox, TaggedMailbox {
    private final long context;
    private boolean closed;

    Mailbox(long context) {
        this.context = context;
    }

    public final long context() {
        return context;
    }

    public static boolean isTagged(long context) {
        return (context & 1) != 0;
    }

    /** Removes and returns the kept message that a receive matches. If there is none, the receive waits here. */
    public abstract @Nullable Envelope post(Posting posting, long tag);

    /** Removes and returns the waiting receive that a new message matches. */
    public abstract @Nullable Posting match(int source, long tag);

    /** The receive that {@link #match} would return. */
    public abstract @Nullable Posting peek(int source, long tag);

    /** Keeps a message that matched no receive, for a later {@link #post}. */
    public abstract void keep(Envelope envelope);

    /** Removes a receive that is waiting here. */
    public abstract void withdraw(Posting posting);

    /** Whether messages that match no receive are to be dropped rather than kept. */
    public final boolean isClosed() {
        return closed;
    }

    /** Hands over every kept message, so that its sender can be given its credit back. */
    public final void close(Consumer<Envelope> dropped) {
        closed = true;
        dropAll(dropped);
    }

    abstract void dropAll(Consumer<Envelope> dropped);
}
