package io.p2pcomm.internal.cli.launch;

import io.p2pcomm.CommBuffer;
import io.p2pcomm.CommException;
import io.p2pcomm.CommOptions;
import io.p2pcomm.P2PComm;
import io.p2pcomm.Received;
import io.p2pcomm.ReduceOp;
import io.p2pcomm.Rendezvous;
import io.p2pcomm.Request;
import io.p2pcomm.internal.cli.rank.FailureReport;
import io.p2pcomm.internal.wiring.Membership;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.BitSet;
import java.util.List;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * The launchers of a job's hosts, for one attempt. Before any rank starts they join as a small job of their own, at the
 * master's address, and tell each other how many ranks they have. While a restart is possible they stay connected, so
 * that all of them end one attempt before any begins the next; and where ranks are replaced, to pass on what their ranks say. One thread makes all calls.
 */
final class LauncherGroup implements AutoCloseable {
    /**
     * This host's share of an attempt.
     *
     * @param restartCount the highest that any launcher has, since one that was itself restarted begins at 0
     */
    record Share(int firstRank, int worldSize, int restartCount) {}

    /** Launchers wait for each other for as long as ranks run. */
    private static final Duration FOR_EVER = Duration.ofDays(36_500);

    private static final long ALARM_TAG = 0;

    /** The message is a process id and a rank, or {@link #FINISHED} twice, or {@link #MEMBERS} and whether there are any. */
    private static final long NEWS_TAG = 1;

    private static final long FINISHED = -1;
    private static final long MEMBERS = -2;

    private final Share share;
    private final long[] news = new long[2];
    private @Nullable Request<Received> nextNews;
    private final BitSet hostsWithoutMembers = new BitSet();
    private boolean hasMembers = true;
    private boolean finishedElsewhere;
    private final List<Request<?>> alarms = new ArrayList<>();

    /** Null on a single host, and when there is neither a restart left nor any replacing. */
    private final @Nullable P2PComm launchers;

    private LauncherGroup(Share share, @Nullable P2PComm launchers) {
        this.share = share;
        this.launchers = launchers;
        if (launchers != null) {
            others(launchers)
                    .forEach(host -> alarms.add(launchers.recvAsync(CommBuffer.of(new long[1]), host, ALARM_TAG)));
        }
    }

    /** Waits for the other hosts' launchers, up to the init timeout. */
    static LauncherGroup meet(Placement placement, FailurePolicy policy, int restartCount, String secret) {
        if (placement.hosts() == 1) {
            return new LauncherGroup(new Share(0, placement.ranks(), restartCount), null);
        }
        System.setProperty(Membership.UNOBSERVED_PROPERTY, "true");
        P2PComm launchers = null;
        try {
            Rendezvous master = Rendezvous.at(placement.masterAddress(placement.masterPort()));
            launchers = P2PComm.join(master, placement.host(), placement.hosts(), options(secret));
            Share share = agree(launchers, placement, policy, restartCount);
            if (share.restartCount() >= policy.maxRestarts()
                    && launchers.allreduce((long) policy.replacements(), ReduceOp.MAX) == 0) {
                leave(launchers);
                launchers = null;
            }
            LauncherGroup group = new LauncherGroup(share, launchers);
            launchers = null;
            return group;
        } catch (CommException e) {
            throw new CommException(
                    "the " + placement.hosts() + " launchers, each with its --node-rank as its rank, could not meet: "
                            + e.getMessage(),
                    e);
        } finally {
            leave(launchers);
        }
    }

    /** The job id keeps launchers from being taken for ranks, and the ranks' own settings do not apply. */
    private static CommOptions options(String secret) {
        return CommOptions.builder()
                .secret(secret)
                .jobId(System.getenv().getOrDefault("P2PCOMM_JOB_ID", "").strip() + " launchers")
                .transport(CommOptions.Transport.TCP)
                .cuda(CommOptions.Cuda.OFF)
                .nativeKernels(CommOptions.Native.OFF)
                .operationTimeout(FOR_EVER)
                .build();
    }

    private static Share agree(P2PComm launchers, Placement placement, FailurePolicy policy, int restartCount) {
        long[] ranks = launchers.allgather((long) placement.ranks());
        long[] limits = launchers.allgather((long) policy.maxRestarts());
        long[] counts = launchers.allgather((long) restartCount);
        for (int host = 1; host < limits.length; host++) {
            if (limits[host] != limits[0]) {
                throw new IllegalArgumentException("--max-restarts has to be the same on all hosts, but is " + limits[0]
                        + " on host 0 and " + limits[host] + " on host " + host);
            }
        }
        return new Share(
                (int) Arrays.stream(ranks, 0, placement.host()).sum(),
                (int) Arrays.stream(ranks).sum(),
                (int) Arrays.stream(counts).max().orElseThrow());
    }

    Share share() {
        return share;
    }

    /** Whether another launcher has reported a failure, or is gone. */
    boolean failedElsewhere() {
        return alarms.stream().anyMatch(Request::isDone);
    }

    /** Has the other launchers end their ranks, which may not have joined yet and so would not notice. */
    void reportFailure() {
        tellOthers(new long[1], ALARM_TAG);
    }

    /** Says that a rank has finished the job, so that replacements need wait no longer. */
    void reportFinish() {
        tellOthers(new long[] {FINISHED, FINISHED}, NEWS_TAG);
    }

    void reportLeftBehind(FailureReport.LeftBehind process) {
        tellOthers(new long[] {process.pid(), process.rank()}, NEWS_TAG);
    }

    private void tellOthers(long[] words, long tag) {
        P2PComm group = launchers;
        if (group != null) {
            others(group).forEach(host -> {
                try {
                    group.send(CommBuffer.of(words), host, tag);
                } catch (CommException gone) {
                    // A launcher that is gone has no ranks to act on.
                }
            });
        }
    }

    /** Reads what other launchers have said, up to the next process that was left behind. It does not wait. */
    FailureReport.@Nullable LeftBehind nextLeftBehind() {
        try {
            while (launchers != null) {
                Request<Received> request =
                        nextNews != null ? nextNews : launchers.recvAnyAsync(CommBuffer.of(news), NEWS_TAG);
                nextNews = request.isDone() ? null : request;
                if (nextNews != null) {
                    break;
                }
                int host = request.await().source();
                if (news[0] == MEMBERS) {
                    hostsWithoutMembers.set(host, news[1] == 0);
                } else if (news[0] == FINISHED) {
                    finishedElsewhere = true;
                } else {
                    return new FailureReport.LeftBehind(news[0], (int) news[1]);
                }
            }
        } catch (CommException gone) {
            // With a launcher lost there is no more news, and replacements wait for their init timeout.
        }
        return null;
    }

    /** As far as {@link #nextLeftBehind} has read. */
    boolean finishedElsewhere() {
        return finishedElsewhere;
    }

    /** Says whether this host has a rank that could take a newcomer in, if that has changed. */
    void reportMembers(boolean any) {
        if (any != hasMembers) {
            hasMembers = any;
            tellOthers(new long[] {MEMBERS, any ? 1 : 0}, NEWS_TAG);
        }
    }

    /** As far as {@link #nextLeftBehind} has read. */
    boolean othersMayHaveMembers() {
        return launchers != null && hostsWithoutMembers.cardinality() < launchers.worldSize() - 1;
    }

    /** Waits until the ranks of all hosts have ended, and returns on how many it holds. A lost launcher makes it -1. */
    long count(boolean holdsHere) {
        long own = holdsHere ? 1 : 0;
        try {
            return launchers == null
                    ? own
                    : Arrays.stream(launchers.allgather(own)).sum();
        } catch (CommException lost) {
            return -1;
        }
    }

    private static IntStream others(P2PComm launchers) {
        return IntStream.range(0, launchers.worldSize()).filter(host -> host != launchers.rank());
    }

    private static void leave(@Nullable P2PComm launchers) {
        try {
            if (launchers != null) {
                launchers.close();
            }
        } catch (CommException undelivered) {
            // Only an alarm can be left over, and the attempt that it was about has ended.
        }
    }

    @Override
    public void close() {
        leave(launchers);
    }
}
