package io.p2pcomm.internal.message;

import java.util.BitSet;
import org.jspecify.annotations.Nullable;

/** A receive as a mailbox sees it. It carries its own list links, so that posting and withdrawing allocate nothing. */
public final class Posting {
    final Receive receive;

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
    public Posting(Receive receive, int source) {
        this.receive = receive;
        this.source = source;
        this.sources = null;
    }

    /** Creates a posting for a message from any of these ranks, which must not change. Only tagged mailboxes take it. */
    public Posting(Receive receive, BitSet sources) {
        this.receive = receive;
        this.source = -1;
        this.sources = sources;
    }

    public boolean accepts(int rank) {
        return sources == null ? rank == source : sources.get(rank);
    }
}
