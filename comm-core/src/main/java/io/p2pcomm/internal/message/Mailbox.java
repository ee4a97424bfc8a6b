package io.p2pcomm.internal.message;

import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * Matches the receives and the messages of one context. A group has two: an even one for its collectives, and the next
 * for tagged messages, so the two kinds can never be confused.
 */
public abstract sealed class Mailbox permits CollectiveMailbox, TaggedMailbox {
    final long context;
    boolean closed;

    Mailbox(long context) {
        this.context = context;
    }

    public long context() {
        return context;
    }

    static boolean isTagged(long context) {
        return (context & 1) != 0;
    }

    /** Returns the message that the receive matches, or else keeps the receive. */
    abstract @Nullable Envelope post(Receive receive);

    /** Removes and returns the receive that a new message matches. */
    abstract @Nullable Receive match(int source, long tag);

    /** The receive that {@link #match} would return. */
    abstract @Nullable Receive peek(int source, long tag);

    abstract void keep(Envelope envelope);

    abstract void withdraw(Receive receive);

    abstract void dropAll(Consumer<Envelope> dropped);
}
