package io.p2pcomm.internal.engine.local;

import io.p2pcomm.internal.engine.fault.Notice;
import io.p2pcomm.internal.engine.fault.Roster;
import io.p2pcomm.internal.transport.shm.SlotRings;
import java.util.function.Supplier;

/**
 * Settles whether a group on one host has slots, alike on all members, and gives the slots back at its end.
 *
 * <p>Each member offers a ring, or says that it has none to spare. The group uses slots if all have offered, and keeps to
 * messages otherwise. The whole job settles this at once. Any other group begins with a few calls by messages, so that
 * one which is hardly used costs no shared memory.
 */
public final class SlotSetup {
    private static final int OFFERED_AT = 4;
    private static final int USED_FROM = 8;

    private final Roster roster;
    private final SlotRings rings;
    private final Supplier<SlotRunner> newRunner;
    private long usedFrom = USED_FROM;
    private boolean offered;
    private boolean refused;
    private boolean closed;

    public SlotSetup(Roster roster, SlotRings rings, Supplier<SlotRunner> newRunner) {
        this.roster = roster;
        this.rings = rings;
        this.newRunner = newRunner;
    }

    /** Has the group use slots from its first collective on. All members call this, or none. */
    public void offerAtOnce() {
        usedFrom = 0;
        offer();
    }

    private void offer() {
        offered = true;
        long offer = refused ? SlotRings.NO_RING : rings.offer();
        roster.tellAll(Notice.of(Notice.Topic.SLOTS, roster.context(), offer, ""));
        if (offer == SlotRings.NO_RING) {
            refuse();
        }
    }

    public void onOffer(int member, long offer) {
        if (offer == SlotRings.NO_RING) {
            refuse();
        } else if (!refused && !closed) {
            rings.map(member, offer);
        }
    }

    /** A member that refuses after every ring has been offered does not keep to the protocol, and is not believed. */
    private void refuse() {
        if (!closed && !rings.isComplete()) {
            refused = true;
            rings.unmapPeers();
            rings.freeOwn();
        }
    }

    /** Whether a collective has to wait for the members' offers before it knows its way. */
    public boolean isUndecidedAt(long sequence) {
        if (!offered && sequence >= OFFERED_AT) {
            offer();
        }
        return mayBeUsedAt(sequence) && !rings.isComplete();
    }

    public boolean mayBeUsedAt(long sequence) {
        return sequence >= usedFrom && !refused;
    }

    /** Makes the group's runner, once a collective {@link #mayBeUsedAt may use} slots and is not undecided. */
    public SlotRunner open() {
        return newRunner.get();
    }

    /** For when no collective can succeed any more. This rank's own ring stays as it is, for slower members. */
    public void close() {
        closed = true;
        rings.unmapPeers();
    }

    public boolean hasRing() {
        return rings.hasOwn();
    }

    /** For when no member can read this rank's ring any more. */
    public void free() {
        close();
        rings.freeOwn();
    }
}
