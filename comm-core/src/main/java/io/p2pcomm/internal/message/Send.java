package io.p2pcomm.internal.message;

import io.p2pcomm.internal.transport.Link;
import org.jspecify.annotations.Nullable;

/** A message on its way out. It finishes when its memory is no longer read. */
public final class Send extends Transfer {
    long context;
    long signature;
    long count;
    long content = Link.UNIQUE;
    long sent;
    long taken;
    long mark;
    boolean lent;

    @Nullable
    DeviceFeed feed;

    public Send(Owner owner, int peer) {
        super(owner, peer);
    }

    /**
     * Sets what the receiver matches and checks.
     *
     * @param content equal for sends of the same bytes at the same time, so that links can share them; or {@link
     *     Link#UNIQUE}
     */
    public void label(long context, long tag, long signature, long count, long content) {
        this.context = context;
        this.tag = tag;
        this.signature = signature;
        this.count = count;
        this.content = content;
    }

    /** How many bytes from the start this rank will not read again for this message. */
    public long bytesRead() {
        return active && !lent ? sent : bytes;
    }
}
