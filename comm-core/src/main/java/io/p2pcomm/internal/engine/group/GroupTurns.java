package io.p2pcomm.internal.engine.group;

import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * Decides which of a rank's groups a turn of progress advances, so that a turn costs the same however many there are.
 *
 * <p>A group has to be polled while it has a collective under way, or a thread waits for one of its messages. A receive
 * that was posted ahead needs nothing until its message comes. While few groups are polled, each turn takes them all.
 * Otherwise it takes those that have news, the one that a caller last turned to, and the next few in rotation.
 */
final class GroupTurns {
    private static final int POLLED_IN_A_TURN = 16;

    private final List<Group> polled = new ArrayList<>();
    private final ArrayDeque<Group> withNews = new ArrayDeque<>();
    private @Nullable Group favoured;
    private int next;
    private boolean takesAllNext;

    /** Has the next turn advance the group, and later ones for as long as it needs them. */
    void add(Group group) {
        if (!group.polled) {
            polled.add(group);
            group.polled = true;
        }
        if (polled.size() > POLLED_IN_A_TURN) {
            withNews.add(group);
        }
    }

    /** As {@link #add}, for a group that a caller is about to wait for. */
    void favour(Group group) {
        add(group);
        if (polled.size() > POLLED_IN_A_TURN) {
            favoured = group;
        }
    }

    void takeAllNext() {
        takesAllNext = true;
    }

    /** Returns how much was done. */
    int advance() {
        if (polled.size() > POLLED_IN_A_TURN && !takesAllNext) {
            return advanceSome();
        }
        takesAllNext = false;
        int work = 0;
        for (int i = 0; i < polled.size(); i++) {
            work += polled.get(i).advance();
        }
        return work;
    }

    private int advanceSome() {
        int work = favoured == null ? 0 : favoured.advance();
        for (Group group; (group = withNews.poll()) != null; ) {
            work += group.advance();
        }
        for (int left = POLLED_IN_A_TURN; left > 0; left--) {
            next = next < polled.size() ? next : 0;
            Group group = polled.get(next);
            work += group.advance();
            if (group.needsPolling()) {
                next++;
            } else {
                polled.set(next, polled.getLast());
                polled.removeLast();
                group.polled = false;
            }
        }
        return work;
    }

    /** Returns whether a call is waiting for a peer. Among many groups it asks only the favoured; a tick asks them all. */
    boolean sampleWaits(long now) {
        if (polled.size() > POLLED_IN_A_TURN) {
            return favoured != null && favoured.sampleWaits(now);
        }
        return sampleAll(now);
    }

    private boolean sampleAll(long now) {
        boolean any = false;
        for (int i = 0; i < polled.size(); i++) {
            any |= polled.get(i).sampleWaits(now);
        }
        return any;
    }

    /** Lets go of the groups that have nothing more to do. */
    void tick(long now) {
        polled.removeIf(group -> {
            group.polled = group.needsPolling();
            return !group.polled;
        });
        withNews.removeIf(group -> !group.polled);
        if (favoured != null && !favoured.polled) {
            favoured = null;
        }
        if (polled.size() > POLLED_IN_A_TURN) {
            var _ = sampleAll(now);
        } else {
            withNews.clear();
        }
    }
}
