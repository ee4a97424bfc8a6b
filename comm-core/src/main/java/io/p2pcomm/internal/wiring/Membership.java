package io.p2pcomm.internal.wiring;

import io.p2pcomm.CommAbortedException;
import io.p2pcomm.internal.engine.GroupHandle;
import io.p2pcomm.internal.memory.NativeLoops;
import java.util.List;
import java.util.function.BooleanSupplier;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/** A communicator's life: prepared, then in a group, then shut down. Thread-safe. */
public final class Membership {
    /**
     * What joining found out, which holds for all of a rank's groups.
     *
     * @param neighbours the ranks of the job that are on this host
     * @param whyNotShm for each rank of the job, why it is not reached through shared memory, or nothing
     */
    public record Placement(
            int localRank, List<Integer> neighbours, boolean epoll, List<String> whyNotShm, NativeLoops loops) {}

    record Joined(GroupHandle group, Placement place) {}

    private final int rank;
    private final int worldSize;
    private final Function<BooleanSupplier, Joined> joiner;
    private volatile @Nullable Joined joined;
    private volatile boolean ended;
    private boolean joining;

    /** The joiner gives up when its argument turns true. */
    Membership(int rank, int worldSize, Function<BooleanSupplier, Joined> joiner) {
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
        return this;
    }

    /** The same rank in another group. */
    public Membership in(GroupHandle group) {
        Joined other = new Joined(group, place());
        return new Membership(group.members().rank(), group.members().size(), _ -> other).init();
    }

    public int rank() {
        return rank;
    }

    public int worldSize() {
        return worldSize;
    }

    public GroupHandle group() {
        return joined().group;
    }

    public Placement place() {
        return joined().place;
    }

    public void abort() {
        Joined current = endJoining();
        if (current != null) {
            current.group.abort();
        }
    }

    public void shutDown() {
        Joined current = endJoining();
        if (current != null) {
            current.group.shutDown();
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
