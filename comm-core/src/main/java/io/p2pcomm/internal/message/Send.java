package io.p2pcomm.internal.message;

import io.p2pcomm.internal.message.staging.DeviceFeed;
import io.p2pcomm.internal.message.staging.Download;
import io.p2pcomm.internal.transport.Link;
import org.jspecify.annotations.Nullable;

/** A message on its way out. It finishes when its memory is no longer read. */
public final class Send extends Transfer {
    long context;
    long tag;
    long signature;
    long count;
    long content = Link.UNIQUE;

    /** Bytes that have been written to the link, or lent as pieces. */
    long sent;

    /** Lent bytes that the receiver has copied. */
    long taken;

    /** The link's mark after the last frame; the send finishes once the link has passed it. */
    long mark;

    /** Whether the receiver may be reading the whole of the memory. */
    boolean lent;

    /** Whether the receiver has asked for the data. */
    boolean accepted;

    /** The receiver's device, or {@code Wire.TO_HOST}. Known once it has accepted. */
    long reader;

    /** What brings an eager send from its device. */
    @Nullable
    Download download;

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

    /** Whether the peer is known to have matched it. Of a loan, nothing is heard until it has been taken. */
    public boolean isAccepted() {
        return accepted;
    }
}
