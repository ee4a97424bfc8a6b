package io.p2pcomm.internal.message;

import io.p2pcomm.internal.memory.Memory;
import org.jspecify.annotations.Nullable;

/** What has come of a message before it is matched: its header, and its payload or its offer. These are recycled. */
public final class Envelope {
    int source;
    long tag;
    long signature;
    long count;
    long bytes;

    boolean offered;
    long senderId;
    long region;
    long regionOffset;

    /** Holds an eager payload while no receive wants it. */
    Memory stored = Memory.EMPTY;

    @Nullable
    Envelope next;

    Envelope() {}

    public int source() {
        return source;
    }

    public long tag() {
        return tag;
    }

    public long signature() {
        return signature;
    }

    public long count() {
        return count;
    }

    public long bytes() {
        return bytes;
    }

    void copyHeaderFrom(Envelope other) {
        source = other.source;
        tag = other.tag;
        signature = other.signature;
        count = other.count;
        bytes = other.bytes;
        offered = other.offered;
        senderId = other.senderId;
        region = other.region;
        regionOffset = other.regionOffset;
    }
}
