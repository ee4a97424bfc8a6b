package io.p2pcomm.internal.engine.group;

import io.p2pcomm.CommException;
import io.p2pcomm.internal.engine.call.GroupCall;
import io.p2pcomm.internal.engine.call.Members;
import io.p2pcomm.internal.engine.fault.FailureDetector;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** A rank's groups by context. It advances those that have calls, and forgets one when all its members have left. */
public final class GroupRegistry {
    private final RankServices services;
    private final FailureDetector detector;
    private final Map<Long, Group> byContext = new LinkedHashMap<>();

    /** The groups that have had a call since the last tick. */
    private final List<Group> busy = new ArrayList<>();

    private int open;

    public GroupRegistry(RankServices services) {
        this.services = services;
        this.detector = services.detector();
    }

    /** Makes a group that has heard nothing yet; {@link GroupNews#catchUp} comes next. */
    public Group create(Lineage lineage, Members members, @Nullable Group parent) {
        if (byContext.containsKey(lineage.context())) {
            throw new CommException("the new group's context is in use: two 63-bit hashes are equal");
        }
        Group group = new Group(services, lineage, members, parent);
        byContext.put(lineage.context(), group);
        open++;
        return group;
    }

    public @Nullable Group find(long context) {
        return byContext.get(context);
    }

    public List<Group> all() {
        return List.copyOf(byContext.values());
    }

    /** Queues a call, and does as much of it as can be done at once. */
    public void issue(Group group, GroupCall call) {
        queue(group, call);
        group.advance();
    }

    /** Both are queued first, as the group may fail in advancing, and would never end a call that came after that. */
    public void issueBoth(Group group, GroupCall first, GroupCall second) {
        queue(group, first);
        issue(group, second);
    }

    private void queue(Group group, GroupCall call) {
        if (!group.listed) {
            busy.add(group);
            group.listed = true;
        }
        group.issue(call);
    }

    /** Returns how much was done. */
    public int advance() {
        int work = 0;
        for (int i = 0; i < busy.size(); i++) {
            work += busy.get(i).advance();
        }
        return work;
    }

    /** Returns whether any call is waiting for a peer. */
    public boolean sampleWaits(long now) {
        boolean any = false;
        for (int i = 0; i < busy.size(); i++) {
            any |= busy.get(i).sampleWaits(now);
        }
        return any;
    }

    /** A number that changes whenever a call ends. */
    public long callsEnded() {
        long calls = 0;
        for (Group group : byContext.values()) {
            calls += group.callsEnded();
        }
        return calls;
    }

    public void tick(long now) {
        for (Group group : all()) {
            group.tick(now);
            if (group.isClosed() && group.isDeserted(detector)) {
                byContext.remove(group.context());
                group.forgetMailboxes();
            }
        }
        busy.removeIf(group -> {
            group.listed = !group.isIdle();
            return !group.listed;
        });
    }

    public void abortAll(Throwable cause) {
        for (Group group : all()) {
            group.abort(cause);
        }
    }

    /** Stops all use of memory that is about to be freed. */
    public void onScopeClosed(MemorySegment.Scope scope) {
        for (Group group : List.copyOf(busy)) {
            group.onScopeClosed(scope);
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
