package io.p2pcomm.internal.engine.group;

import io.p2pcomm.internal.engine.call.Failure;
import io.p2pcomm.internal.engine.call.Members;
import io.p2pcomm.internal.engine.fault.FailureDetector;
import io.p2pcomm.internal.engine.fault.Notice;
import io.p2pcomm.internal.message.wire.ProtocolException;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.WeakHashMap;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/**
 * Applies to each group what this rank learns about its members: their notices, and the failure detector's findings. Ranks
 * make a group at different moments, so it keeps the news of a group that is not there yet.
 */
public final class GroupNews {
    private static final int MAX_EARLY_NOTICES = 1 << 16;

    private record EarlyNotice(int sender, Notice notice) {}

    /** A member's word that a group has failed on it, after so many collectives. */
    private record FailureReport(int sender, long completed, Failure failure) {}

    private final int worldSize;
    private final Rank groups;
    private final FailureDetector detector;
    private final Map<Long, List<EarlyNotice>> early = new HashMap<>();
    private final int[] earlyCounts;

    /** By job rank and then context, how many collectives a peer whose JVM is exiting has completed. */
    private final Map<Integer, Map<Long, Long>> exiting = new HashMap<>();

    /** For splits that this rank has completed but has yet to make. The keys are weak, so entries go with their groups. */
    private final Map<Group, Map<Integer, FailureReport>> reports = new WeakHashMap<>();

    public GroupNews(int worldSize, Rank groups, FailureDetector detector) {
        this.worldSize = worldSize;
        this.groups = groups;
        this.detector = detector;
        this.earlyCounts = new int[worldSize];
    }

    /** Tells a new group all that has happened to its members so far. */
    public void catchUp(Group group) {
        for (EarlyNotice waiting : Objects.requireNonNullElse(early.remove(group.context()), List.<EarlyNotice>of())) {
            earlyCounts[waiting.sender]--;
            try {
                deliver(group, waiting.sender, waiting.notice);
            } catch (ProtocolException nonsense) {
                detector.onNonsense(waiting.sender, nonsense);
            }
        }
        Members members = group.members();
        for (int rank = 0; rank < members.size(); rank++) {
            Failure fate = detector.fate(members.jobRank(rank));
            if (fate != null) {
                applyFate(group, fate);
            }
        }
        Group parent = group.parent();
        if (parent != null) {
            inheritFrom(parent, group);
        }
    }

    private void inheritFrom(Group parent, Group child) {
        Members members = child.members();
        for (int rank = 0; rank < members.size(); rank++) {
            Failure departure = parent.departureOf(members.jobRank(rank));
            if (departure != null && child.isSubset()) {
                child.onMemberLeft(rank, 0, false);
            } else if (departure != null && departure.kind() == Failure.Kind.ABORTED) {
                child.onMemberLost(rank, departure);
            }
        }
        reports.getOrDefault(parent, Map.of()).values().forEach(report -> failIfNeverMade(child, report));
    }

    /** Takes a notice about a group. */
    public void onNotice(int sender, Notice notice) {
        Group group = groups.find(notice.context());
        if (group != null) {
            deliver(group, sender, notice);
        } else if (notice.topic() == Notice.Topic.ARRIVED) {
            // An answer cannot be early. Its group has gone since it asked, and nobody would ever take this.
            return;
        } else if (earlyCounts[sender]++ < MAX_EARLY_NOTICES) {
            early.computeIfAbsent(notice.context(), _ -> new ArrayList<>()).add(new EarlyNotice(sender, notice));
        } else {
            throw new ProtocolException("sent more than " + MAX_EARLY_NOTICES + " notices about unknown groups");
        }
    }

    /** Takes an {@code EXITING} notice, which counts once the sender's connection has closed. */
    public void onExiting(int sender, Notice notice) {
        Map<Long, Long> completed = exiting.computeIfAbsent(sender, _ -> new HashMap<>());
        if (completed.size() < MAX_EARLY_NOTICES) {
            completed.put(notice.context(), notice.tag());
        }
    }

    /** Tells every group that a rank of the job is gone. */
    public void onFate(Failure fate) {
        for (Group group : groups.all()) {
            group.askForTick();
            applyFate(group, fate);
        }
    }

    private void applyFate(Group group, Failure fate) {
        int rank = group.rankOf(fate.culprit());
        if (rank < 0 || group.departureOf(fate.culprit()) != null) {
            return;
        }
        switch (fate.kind()) {
            case LEFT -> {
                Map<Long, Long> completed = exiting.getOrDefault(fate.culprit(), Map.of());
                group.onMemberLeft(rank, completed.getOrDefault(group.context(), 0L), !completed.isEmpty());
            }
            case EXITED -> group.onMemberLost(rank, fate);
            default -> group.fail(fate);
        }
    }

    private void deliver(Group group, int sender, Notice notice) {
        int rank = group.rankOf(sender);
        if (rank < 0) {
            throw new ProtocolException("spoke of a group that it is not in");
        }
        switch (notice.topic()) {
            case FAILED -> onFailed(group, new FailureReport(sender, notice.count(), notice.failure(worldSize)));
            case ABORTED -> onAborted(group, new Failure(Failure.Kind.ABORTED, sender, notice.text()));
            case LEFT -> {
                group.onNotice(rank, notice);
                onLeftWithSubsets(group, sender, notice.tag());
            }
            default -> group.onNotice(rank, notice);
        }
    }

    private void onFailed(Group group, FailureReport report) {
        Failure failure = report.failure;
        // Another rank's lost connection says nothing of this one's, and an end counts only on a witness's own word.
        if (failure.kind() == Failure.Kind.SILENT) {
            detector.onReported(failure);
        }
        group.fail(failure);
        reports.computeIfAbsent(group, _ -> new HashMap<>()).put(report.sender, report);
        group.children().forEach(child -> failIfNeverMade(child, report));
    }

    /** An abort covers the groups made from this one, even those that an error kept the member from making. */
    private void onAborted(Group group, Failure abort) {
        int culprit = abort.culprit();
        // The member sends a notice for each of them too. One that knows of the abort has passed it on already.
        Predicate<Group> untold = each -> each.rankOf(culprit) >= 0 && !isAbort(each.departureOf(culprit));
        group.family(untold).forEach(each -> each.onMemberLost(each.rankOf(culprit), abort));
    }

    private static boolean isAbort(@Nullable Failure departure) {
        return departure != null && departure.kind() == Failure.Kind.ABORTED;
    }

    /** A member on which the split itself failed will never join in, and the reason is the split's. */
    private void failIfNeverMade(Group child, FailureReport report) {
        int rank = child.rankOf(report.sender);
        if (rank >= 0 && child.wasSplitAfter(report.completed)) {
            child.onMemberLost(rank, report.failure);
            child.onMemberLeft(rank, 0, false);
        }
    }

    private void onLeftWithSubsets(Group group, int sender, long completed) {
        int rank = group.rankOf(sender);
        if (rank >= 0) {
            group.onMemberLeft(rank, completed, false);
            // It has left the subsets that it had used before this, and will never use the others.
            for (Group child : group.children()) {
                if (child.isSubset()) {
                    onLeftWithSubsets(child, sender, 0);
                }
            }
        }
    }
}
