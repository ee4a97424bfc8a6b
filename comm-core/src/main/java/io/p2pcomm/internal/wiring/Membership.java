package io.p2pcomm.internal.wiring;

import io.p2pcomm.CommAbortedException;
import io.p2pcomm.internal.engine.Communicator;
import io.p2pcomm.internal.engine.call.Members;
import io.p2pcomm.internal.launcher.LaunchedRank;
import io.p2pcomm.internal.launcher.LauncherMessage;
import io.p2pcomm.internal.launcher.OwnLauncher;
import io.p2pcomm.internal.memory.NativeLoops;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.BooleanSupplier;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/** A communicator's life: prepared, then in a group, then shut down. Thread-safe. */
public final class Membership {
    /**
     * What joining found out, which holds for all of a rank's groups.
     *
     * @param neighbours the ranks of the job that are on this host
     * @param hosts for each rank of the job, the lowest on its host
     * @param whyNotShm for each rank of the job, why it is not reached through shared memory, or nothing
     * @param launched for each rank of the job, what the launchers know it by
     */
    public record Placement(
            int localRank,
            List<Integer> neighbours,
            List<Integer> hosts,
            boolean epoll,
            List<String> whyNotShm,
            NativeLoops loops,
            List<LaunchedRank> launched) {}

    record Joined(Communicator group, Placement place) {}

    private final int rank;
    private final int worldSize;
    private final Function<BooleanSupplier, Joined> joiner;
    private final Generations generations;
    private final AtomicBoolean holdsGenerations = new AtomicBoolean();
    private volatile @Nullable Joined joined;
    private volatile boolean ended;
    private volatile boolean grown;
    private boolean joining;

    /** The joiner gives up when its argument turns true. */
    Membership(int rank, int worldSize, Generations generations, Function<BooleanSupplier, Joined> joiner) {
        this.generations = generations;
        this.rank = rank;
        this.worldSize = worldSize;
        this.joiner = joiner;
    }

    public Membership init() {
        synchronized (this) {
            if (ended || joining || joined != null) {
                throw new IllegalStateException(
                        ended ? "the communicator has been shut down or aborted" : "init() has been called already");
            }
            joining = true;
        }
        Joined result = null;
        try {
            result = joiner.apply(() -> ended);
        } finally {
            synchronized (this) {
                joining = false;
                joined = result;
            }
        }
        if (ended) {
            result.group.abort();
            result.group.shutDown();
            throw new CommAbortedException("the communicator was shut down or aborted during init()");
        }
        generations.hold();
        holdsGenerations.set(true);
        return this;
    }

    /** The same rank in a group that was split from this one. */
    public Membership inSplit(Communicator group) {
        return of(new Joined(group, place()), generations.ofSplit());
    }

    /** The same rank among the survivors of this group. */
    public Membership among(Communicator survivors) {
        Members before = group().members();
        List<LaunchedRank> leftBehind = before.jobRanks(before.all()).stream()
                .filter(jobRank -> survivors.members().rankOf(jobRank) < 0 && survivors.mayBeRunningApart(jobRank))
                .mapToObj(place().launched::get)
                .toList();
        if (!leftBehind.isEmpty()) {
            OwnLauncher.get().tell(LauncherMessage.of(LauncherMessage.Subject.LEFT_BEHIND, leftBehind));
        }
        return of(new Joined(survivors, place()), generations);
    }

    static Membership of(Joined joined, Generations generations) {
        Members members = joined.group.members();
        return new Membership(members.rank(), members.size(), generations, _ -> joined).init();
    }

    public boolean hasGrown() {
        return grown;
    }

    public void markGrown() {
        grown = true;
        group().supersede();
    }

    public Generations generations() {
        return generations;
    }

    /** A newcomer's is known only once it has joined, like its {@link #worldSize}. */
    public int rank() {
        Joined current = joined;
        return current == null ? rank : current.group.members().rank();
    }

    public int worldSize() {
        Joined current = joined;
        return current == null ? worldSize : current.group.members().size();
    }

    public Communicator group() {
        return joined().group;
    }

    public Placement place() {
        return joined().place;
    }

    /** Never waits or throws, so that a debugger can ask. */
    @Override
    public String toString() {
        Joined current = joined;
        if (current == null) {
            return "rank " + rank + " of " + worldSize + (ended ? ", shut down" : ", not joined yet");
        }
        Members members = current.group.members();
        return members.name(members.ownJobRank()) + " of " + members.size() + ", " + current.group.device() + ", "
                + current.group.state();
    }

    /** For each rank of the group, its host's number. Hosts are numbered in the order of their lowest ranks. */
    public List<Integer> hostIndexes() {
        Members members = group().members();
        Map<Integer, Integer> indexes = new HashMap<>();
        List<Integer> byRank = new ArrayList<>();
        for (int member = 0; member < members.size(); member++) {
            byRank.add(indexes.computeIfAbsent(place().hosts.get(members.jobRank(member)), _ -> indexes.size()));
        }
        return byRank;
    }

    public void abort() {
        Joined current = endJoining();
        if (current != null) {
            current.group.abort();
        }
    }

    public void shutDown() {
        Joined current = endJoining();
        try {
            if (current != null) {
                current.group.shutDown();
            }
        } finally {
            if (holdsGenerations.getAndSet(false)) {
                generations.release();
            }
        }
    }

    private synchronized @Nullable Joined endJoining() {
        ended |= joined == null;
        return joined;
    }

    private Joined joined() {
        Joined current = joined;
        if (current == null) {
            throw new IllegalStateException(
                    ended
                            ? "the communicator has been shut down or aborted"
                            : "call init() before using the communicator");
        }
        return current;
    }
}
