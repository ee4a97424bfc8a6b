package io.p2pcomm.internal.message;

import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * A group runs one collective at a time, so a peer's messages match in the order they come. The tag is the collective's
 * sequence number: a message of a later one waits, and one of an earlier one matches and is found to be wrong.
 */
public final class CollectiveMailbox extends Mailbox {
    private final @Nullable Receive[] firstPosted;
    private final @Nullable Envelope[] firstKept;
    private final @Nullable Envelope[] lastKept;

    CollectiveMailbox(long context, int worldSize) {
        super(context);
        firstPosted = new Receive[worldSize];
        firstKept = new Envelope[worldSize];
        lastKept = new Envelope[worldSize];
    }

    /** The oldest message from a rank of the job that no receive has taken. */
    public @Nullable Envelope oldestFrom(int source) {
        return firstKept[source];
    }

    public boolean awaits(int source) {
        return firstPosted[source] != null;
    }

    @Override
    @Nullable
    Envelope post(Receive receive) {
        Envelope kept = firstKept[receive.peer];
        if (kept != null && kept.tag <= receive.tag) {
            firstKept[receive.peer] = kept.next;
            kept.next = null;
            return kept;
        }
        Receive last = firstPosted[receive.peer];
        if (last == null) {
            firstPosted[receive.peer] = receive;
        } else {
            while (last.next != null) {
                last = last.next;
            }
            last.next = receive;
        }
        return null;
    }

    @Override
    @Nullable
    Receive peek(int source, long tag) {
        Receive receive = firstPosted[source];
        return receive != null && tag <= receive.tag ? receive : null;
    }

    @Override
    @Nullable
    Receive match(int source, long tag) {
        Receive receive = peek(source, tag);
        if (receive != null) {
            firstPosted[source] = receive.next;
            receive.next = null;
        }
        return receive;
    }

    @Override
    void keep(Envelope envelope) {
        Envelope last = lastKept[envelope.source];
        if (firstKept[envelope.source] == null || last == null) {
            firstKept[envelope.source] = envelope;
        } else {
            last.next = envelope;
        }
        lastKept[envelope.source] = envelope;
    }

    /** A collective is only ever cancelled whole. */
    @Override
    void withdraw(Receive receive) {
        firstPosted[receive.peer] = null;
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
