package io.p2pcomm.internal.message.match;

import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * Matches the messages of a group's collectives. A group runs one at a time, so a peer's messages match in the order
 * they come. The tag is the collective's sequence number. A message of a later collective waits. One of an earlier
 * collective matches, so that the receive's owner sees it and reports the mismatch.
 */
public final class CollectiveMailbox extends Mailbox {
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
        Envelope kept = firstKept[source];
        if (kept != null && kept.tag <= tag) {
            firstKept[source] = kept.next;
            kept.next = null;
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

    @Override
    public @Nullable Posting peek(int source, long tag) {
        Posting first = firstPosted[source];
        return first != null && tag <= first.tag ? first : null;
    }

    @Override
    public @Nullable Posting match(int source, long tag) {
        Posting first = peek(source, tag);
        if (first != null) {
            firstPosted[source] = first.next;
            first.next = null;
        }
        return first;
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
