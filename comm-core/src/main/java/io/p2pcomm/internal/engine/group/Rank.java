package io.p2pcomm.internal.engine.group;

import io.p2pcomm.CommException;
import io.p2pcomm.internal.engine.call.CallLedger;
import io.p2pcomm.internal.engine.call.GroupCall;
import io.p2pcomm.internal.engine.call.Members;
import io.p2pcomm.internal.engine.call.Signatures;
import io.p2pcomm.internal.engine.exec.ExecutionResources;
import io.p2pcomm.internal.engine.fault.FailureDetector;
import io.p2pcomm.internal.engine.progress.Core;
import io.p2pcomm.internal.message.PeerLink;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.SequencedSet;
import org.jspecify.annotations.Nullable;

/**
 * One rank's groups by context, and what they share. It advances the groups that have calls, and forgets one when all its
 * members have left.
 */
public final class Rank {
    /** How many groups a rank may have open, a fence among some ranks counting as one while it lasts. */
    public static final int MAX_OPEN_GROUPS = 1 << 16;

    /** An idle group needs a tick only to find a stray message, which its next call or its closing would find too. */
    private static final int IDLE_GROUPS_IN_A_TICK = 16;

    final GroupTurns turns = new GroupTurns();
    final Tuning tuning;
    final Core core;
    final ExecutionResources execution;
    final List<PeerLink> links;
    final FailureDetector detector;
    final Signatures signatures;
    final CallLedger ledger;

    private final Map<Long, Group> byContext = new LinkedHashMap<>();

    /** All groups, beginning with the one that has gone longest without its turn among the idle ones. */
    private final SequencedSet<Group> rotation = new LinkedHashSet<>();

    /** The groups that have calls, or have had a call or news since the last tick. */
    private final List<Group> busy = new ArrayList<>();

    /** Forgotten groups whose slots a member may still read. Between ticks there are no more of them than rings. */
    private final List<Group> holdingRings = new ArrayList<>();

    private int open;

    public Rank(
            Tuning tuning,
            Core core,
            ExecutionResources execution,
            List<PeerLink> links,
            FailureDetector detector,
            Signatures signatures,
            CallLedger ledger) {
        this.tuning = tuning;
        this.core = core;
        this.execution = execution;
        this.links = links;
        this.detector = detector;
        this.signatures = signatures;
        this.ledger = ledger;
    }

    /** Makes a group that has heard nothing yet; {@link GroupNews#catchUp} comes next. */
    public Group create(Lineage lineage, Members members, @Nullable Group parent) {
        if (byContext.containsKey(lineage.context())) {
            throw new CommException("the new group's context is in use: two 63-bit hashes are equal");
        }
        Group group = new Group(this, lineage, members, parent);
        byContext.put(lineage.context(), group);
        rotation.add(group);
        open++;
        return group;
    }

    public @Nullable Group find(long context) {
        return byContext.get(context);
    }

    public List<Group> all() {
        return List.copyOf(byContext.values());
    }

    /** Has each tick look at a group, until one finds it idle. */
    void list(Group group) {
        busy.add(group);
        group.listed = true;
    }

    /** Returns how much was done. */
    public int advance() {
        return turns.advance();
    }

    /** Has the next {@link #advance} pass no group over, as it must before a sleep or before bad news. */
    public void advanceAllNext() {
        turns.takeAllNext();
    }

    /** Returns whether any call is waiting for a peer. */
    public boolean sampleWaits(long now) {
        return turns.sampleWaits(now);
    }

    /** A number that changes whenever a call ends. */
    public long callsEnded() {
        return ledger.callsEnded();
    }

    public void tick(long now) {
        for (int left = Math.min(rotation.size(), IDLE_GROUPS_IN_A_TICK); left > 0; left--) {
            Group idle = rotation.getFirst();
            rotation.addLast(idle);
            idle.askForTick();
        }
        // A tick may fail a group, and so list others.
        for (int i = 0; i < busy.size(); i++) {
            tick(busy.get(i), now);
        }
        // With no group open, this rank is saying goodbye. A peer that answers counts as gone, but may still have to
        // read.
        if (anyOpen()) {
            holdingRings.removeIf(group -> group.tryToFreeSlots(detector));
        }
        execution.messenger().admitHeldSends();
        busy.removeIf(group -> {
            group.listed = !group.isIdle();
            return !group.listed;
        });
        turns.tick(now);
    }

    private void tick(Group group, long now) {
        group.tick(now);
        if (group.isSpentSubset()) {
            group.beginClosing();
            close(group);
        }
        if (group.isClosed() && group.isDeserted(detector) && rotation.remove(group)) {
            byContext.remove(group.context());
            group.forget();
            holdingRings.add(group);
        }
    }

    public boolean isFull() {
        return open >= MAX_OPEN_GROUPS;
    }

    public void abortAll(Throwable cause) {
        for (Group group : all()) {
            group.abort(cause);
        }
    }

    /** Stops all use of memory that is about to be freed. */
    public void onScopeClosed(MemorySegment.Scope scope) {
        for (GroupCall call : ledger.usersOf(scope)) {
            Group group = byContext.get(call.context());
            if (group != null && !call.isDone() && !group.tryCancel(call, "its buffer was closed")) {
                group.abort("a buffer was closed while " + call.title() + " was using it", null);
            }
        }
    }

    /** Has this rank leave a group whose calls have all ended. */
    public void close(Group group) {
        try {
            group.finishClosing();
        } finally {
            open -= group.isClosed() ? 1 : 0;
        }
    }

    public boolean anyOpen() {
        return open > 0;
    }
}
