package io.p2pcomm.internal.message.match;

import java.util.BitSet;
import org.jspecify.annotations.Nullable;

/** A receive as a mailbox sees it. It carries its own list links, so that posting and withdrawing allocate nothing. */
public final class Posting {
    private final Object receive;

    /** The one rank that it accepts, unless it has {@link #sources}. */
    final int source;

    final @Nullable BitSet sources;
    long tag;

    /** When it was posted, as its mailbox counts. */
    long order;

    @Nullable
    Posting previous;

    @Nullable
    Posting next;

    /** Creates a posting for a message from one rank of the job. */
    public Posting(Object receive, int source) {
        this.receive = receive;
        this.source = source;
        this.sources = null;
    }

    /** Creates a posting for a message from any of these ranks, which must not change. Only tagged mailboxes take it. */
    public Posting(Object receive, BitSet sources) {
        this.receive = receive;
        this.source = -1;
        this.sources = sources;
    }

    /** What it stands for. Mailboxes never look at it. */
    public Object receive() {
        return receive;
    }

    public boolean accepts(int rank) {
        return sources == null ? rank == source : sources.get(rank);
    }
}
