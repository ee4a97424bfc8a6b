package io.p2pcomm.internal.message;

import io.p2pcomm.internal.message.wire.ProtocolException;
import java.util.HashMap;
import java.util.Map;

/** Every context's mailbox. One opens at its first message, as a peer may use a new group before this rank has it. */
public final class Mailboxes {
    /** Two for each group. Ranks refuse to open more than a quarter as many, which leaves room for those that are closing. */
    private static final int MAX_MAILBOXES = 1 << 19;

    private static final int RECENT = 16;

    private final int worldSize;
    private final Map<Long, Mailbox> byContext = new HashMap<>();

    /** Spares the busy contexts a boxed key for each message. */
    private final Mailbox[] recent = new Mailbox[RECENT];

    /** By rank of the job, how many receives that accept it are waiting in the tagged mailboxes. */
    private final int[] taggedReceives;

    public Mailboxes(int worldSize) {
        this.worldSize = worldSize;
        this.taggedReceives = new int[worldSize];
    }

    boolean hasTaggedReceiveFrom(int rank) {
        return taggedReceives[rank] > 0;
    }

    /** The mailbox for the collectives of the group with this even context. */
    public CollectiveMailbox collective(long groupContext) {
        return (CollectiveMailbox) of(groupContext);
    }

    public TaggedMailbox tagged(long groupContext) {
        return (TaggedMailbox) of(groupContext + 1);
    }

    /** Drops a closed mailbox, once no more can come for it. */
    public void forget(Mailbox mailbox) {
        byContext.remove(mailbox.context());
    }

    /** Returns the mailbox of a context, which it opens if need be. */
    public Mailbox of(long context) {
        int index = (int) context & (RECENT - 1);
        Mailbox mailbox = recent[index];
        if (mailbox == null || mailbox.context() != context) {
            mailbox = byContext.computeIfAbsent(context, this::create);
            recent[index] = mailbox;
        }
        return mailbox;
    }

    private Mailbox create(long context) {
        if (byContext.size() >= MAX_MAILBOXES) {
            throw new ProtocolException("used more than " + MAX_MAILBOXES / 2 + " groups at once");
        }
        return Mailbox.isTagged(context)
                ? new TaggedMailbox(context, taggedReceives)
                : new CollectiveMailbox(context, worldSize);
    }
}
