package io.p2pcomm.internal.engine;

import io.p2pcomm.internal.message.wire.ProtocolException;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** A rank's groups by context: makes them, passes each its notices, and forgets one when all its members have left. */
final class Groups {
    private static final int MAX_EARLY_NOTICES = 1 << 16;

    private record Early(int sender, Notice notice) {}

    private final Engine engine;
    private final Map<Long, Group> byContext = new LinkedHashMap<>();

    /** Notices for groups that faster peers already have. */
    private final Map<Long, List<Early>> early = new HashMap<>();

    /** By job rank and then context, how many collectives a peer whose JVM is exiting has completed. */
    private final Map<Integer, Map<Long, Long>> exiting = new HashMap<>();

    private final int[] earlyCounts;

    Groups(Engine engine) {
        this.engine = engine;
        this.earlyCounts = new int[engine.size];
    }

    /** Derives a context on which ranks agree without a word. At 63 bits, two of a job never collide in practice. */
    static long deriveContext(long parent, long... parts) {
        long mixed = parent;
        for (long part : parts) {
            mixed = (mixed ^ part) * 0x9E3779B97F4A7C15L + 1;
            mixed = (mixed ^ mixed >>> 30) * 0xBF58476D1CE4E5B9L;
            mixed ^= mixed >>> 27;
        }
        return mixed & ~1L;
    }

    List<Group> all() {
        return List.copyOf(byContext.values());
    }

    @Nullable
    Group find(long context) {
        return byContext.get(context);
    }

    Group create(long context, Members members, @Nullable Group parent, boolean auxiliary) {
        Group group = new Group(engine, context, members, parent, auxiliary);
        byContext.put(context, group);
        if (parent != null) {
            parent.children.add(group);
        }
        for (Early waiting : early.getOrDefault(context, List.of())) {
            earlyCounts[waiting.sender]--;
            engine.verdicts.guarded(waiting.sender, () -> deliver(group, waiting.sender, waiting.notice));
        }
        early.remove(context);
        for (int rank = 0; rank < members.size(); rank++) {
            int jobRank = members.jobRank(rank);
            Failure fate = engine.liveness.fate(jobRank);
            if (fate != null) {
                applyFate(group, fate);
            } else if (auxiliary
                    && parent != null
                    && parent.roster.departure(parent.members().rankOf(jobRank)) != null) {
                group.roster.onLeft(rank, 0, false);
            }
        }
        return group;
    }

    void onNotice(int sender, Notice notice) {
        if (engine.liveness.isDown(sender)) {
            return;
        }
        switch (notice.kind()) {
            case EVICTED -> engine.liveness.onOutcast(notice.text());
            case OPERATOR -> engine.signatures.learn((int) notice.tag(), notice.text());
            case EXIT_SEEN -> engine.ending.onExitSeen(sender);
            case EXITING -> {
                Map<Long, Long> completed = exiting.computeIfAbsent(sender, _ -> new HashMap<>());
                if (completed.size() < MAX_EARLY_NOTICES) {
                    completed.put(notice.context(), notice.tag());
                }
                if (notice.count() != 0) {
                    Notice.of(Notice.Kind.EXIT_SEEN, 0, 0, "").sendTo(engine.messenger.peer(sender));
                }
            }
            default -> route(sender, notice);
        }
    }

    boolean isExiting(int jobRank) {
        return exiting.containsKey(jobRank);
    }

    /** Tells every group that a rank of the job is gone. */
    void onFate(Failure fate) {
        all().forEach(group -> applyFate(group, fate));
    }

    private void applyFate(Group group, Failure fate) {
        int rank = group.members().rankOf(fate.culprit());
        if (rank < 0 || group.roster.departure(rank) != null) {
            return;
        }
        switch (fate.kind()) {
            case LEFT -> {
                Map<Long, Long> completed = exiting.getOrDefault(fate.culprit(), Map.of());
                group.roster.onLeft(rank, completed.getOrDefault(group.context, 0L), !completed.isEmpty());
            }
            case EXITED -> group.roster.onLost(rank, fate);
            default -> group.fail(fate);
        }
    }

    private void route(int sender, Notice notice) {
        Group group = byContext.get(notice.context());
        if (group != null) {
            deliver(group, sender, notice);
        } else if (earlyCounts[sender]++ < MAX_EARLY_NOTICES) {
            early.computeIfAbsent(notice.context(), _ -> new ArrayList<>()).add(new Early(sender, notice));
        } else {
            throw new ProtocolException("sent more than " + MAX_EARLY_NOTICES + " notices about unknown groups");
        }
    }

    private void deliver(Group group, int sender, Notice notice) {
        int rank = group.members().rankOf(sender);
        if (rank < 0) {
            throw new ProtocolException("spoke of a group that it is not in");
        }
        switch (notice.kind()) {
            case FAILED -> onFailed(group, notice.failure(engine.size));
            case ABORTED -> group.roster.onLost(rank, new Failure(Failure.Kind.ABORTED, sender, notice.text()));
            case LEFT -> {
                group.watchdog.onLeft(rank, notice);
                onLeft(group, sender, notice.tag());
            }
            case WAITING -> group.watchdog.onWaiting(rank, notice);
            case ARRIVED -> group.watchdog.onArrived(rank, notice.tag());
            default -> group.agreement.onNotice(rank, notice);
        }
    }

    private void onFailed(Group group, Failure failure) {
        boolean down = failure.kind() == Failure.Kind.EXITED || failure.kind() == Failure.Kind.SILENT;
        if (down && failure.culprit() == engine.rank) {
            engine.liveness.onOutcast(failure.detail());
        } else if (down) {
            engine.liveness.onDown(failure);
        }
        group.fail(failure);
    }

    private void onLeft(Group group, int sender, long completed) {
        int rank = group.members().rankOf(sender);
        if (rank >= 0) {
            group.roster.onLeft(rank, completed, false);
            // It has left before this the subsets that it had used.
            List.copyOf(group.children).stream()
                    .filter(child -> child.auxiliary)
                    .forEach(child -> onLeft(child, sender, 0));
        }
    }

    void tick(long now) {
        for (Group group : all()) {
            group.tick(now);
            if (group.closed && isDeserted(group)) {
                byContext.remove(group.context);
                engine.messenger.mailboxes().forget(group.collectives.mailbox);
                engine.messenger.mailboxes().forget(group.messages.mailbox);
            }
        }
    }

    private boolean isDeserted(Group group) {
        Members members = group.members();
        return members.all().stream()
                .allMatch(rank -> rank == members.rank()
                        || engine.liveness.isDown(members.jobRank(rank))
                        || group.roster.hasLeft(rank));
    }
}
