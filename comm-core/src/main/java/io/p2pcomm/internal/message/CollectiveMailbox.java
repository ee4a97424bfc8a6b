package io.p2pcomm.internal.message;

import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * Matches the messages of a group's collectives. A group runs one at a time, but its passes may overlap, so each pass has a
 * stream, in which a peer's messages match in the order they come. The tag holds the stream and the collective's sequence
 * number. A message of a later collective waits. One of an earlier collective matches, so that the receive's owner sees it
 * and reports the mismatch.
 */
public final class CollectiveMailbox extends Mailbox {
    /** Passes take the streams in turn, so no more than this many may overlap. */
    public static final int STREAMS = 8;

    private static final int STREAM_SHIFT = 56;

    // Two linked lists for each source. A last entry is valid only while its list has two or more, which spares the
    // usual list of one a store.
    private final @Nullable Posting[] firstPosted;
    private final @Nullable Posting[] lastPosted;
    private final @Nullable Envelope[] firstKept;
    private final @Nullable Envelope[] lastKept;

    CollectiveMailbox(long context, int worldSize) {
        super(context);
        firstPosted = new Posting[worldSize];
        lastPosted = new Posting[worldSize];
        firstKept = new Envelope[worldSize];
        lastKept = new Envelope[worldSize];
    }

    /** The tag of the messages of one pass of a collective. */
    public static long tag(long sequence, long pass) {
        return sequence | (pass & (STREAMS - 1)) << STREAM_SHIFT;
    }

    static long sequenceOf(long tag) {
        return tag & ((1L << STREAM_SHIFT) - 1);
    }

    private static boolean matches(long sent, long posted) {
        return sent == posted || sequenceOf(sent) < sequenceOf(posted);
    }

    /** The oldest message from a rank of the job that belongs to a later collective than this one. */
    public @Nullable Envelope oldestAfter(int source, long sequence) {
        Envelope kept = firstKept[source];
        while (kept != null && kept.sequence() <= sequence) {
            kept = kept.next;
        }
        return kept;
    }

    /** The oldest message from a rank of the job that no receive has taken. */
    public @Nullable Envelope oldestFrom(int source) {
        return firstKept[source];
    }

    /** Whether a receive waits for a message from a rank of the job. */
    public boolean awaits(int source) {
        return firstPosted[source] != null;
    }

    @Override
    public @Nullable Envelope post(Posting posting, long tag) {
        int source = posting.source;
        Envelope kept = firstKept[source] == null ? null : takeKept(source, tag);
        if (kept != null) {
            return kept;
        }
        posting.tag = tag;
        Posting first = firstPosted[source];
        if (first == null) {
            firstPosted[source] = posting;
        } else {
            Posting last = lastPosted[source];
            (first.next == null || last == null ? first : last).next = posting;
            lastPosted[source] = posting;
        }
        return null;
    }

    private @Nullable Envelope takeKept(int source, long tag) {
        Envelope before = null;
        for (Envelope kept = firstKept[source]; kept != null && kept.sequence() <= sequenceOf(tag); kept = kept.next) {
            if (matches(kept.tag, tag)) {
                if (before == null) {
                    firstKept[source] = kept.next;
                } else {
                    before.next = kept.next;
                    lastKept[source] = kept.next == null ? before : lastKept[source];
                }
                kept.next = null;
                return kept;
            }
            before = kept;
        }
        return null;
    }

    @Override
    public @Nullable Posting peek(int source, long tag) {
        Posting posted = firstPosted[source];
        while (posted != null && !matches(tag, posted.tag)) {
            posted = posted.next;
        }
        return posted;
    }

    @Override
    public @Nullable Posting match(int source, long tag) {
        Posting before = null;
        for (Posting posted = firstPosted[source]; posted != null; posted = posted.next) {
            if (matches(tag, posted.tag)) {
                if (before == null) {
                    firstPosted[source] = posted.next;
                } else {
                    before.next = posted.next;
                    lastPosted[source] = posted.next == null ? before : lastPosted[source];
                }
                posted.next = null;
                return posted;
            }
            before = posted;
        }
        return null;
    }

    @Override
    public void keep(Envelope envelope) {
        int source = envelope.source;
        Envelope first = firstKept[source];
        if (first == null) {
            firstKept[source] = envelope;
        } else {
            Envelope last = lastKept[source];
            (first.next == null || last == null ? first : last).next = envelope;
            lastKept[source] = envelope;
        }
    }

    /** Removes every receive from the same source, since a collective is only ever cancelled whole. */
    @Override
    public void withdraw(Posting posting) {
        firstPosted[posting.source] = null;
    }

    @Override
    void dropAll(Consumer<Envelope> dropped) {
        for (int source = 0; source < firstKept.length; source++) {
            for (Envelope kept = firstKept[source]; kept != null; kept = firstKept[source]) {
                firstKept[source] = kept.next;
                dropped.accept(kept);
            }
        }
    }
}
