package io.p2pcomm.internal.engine;

import io.p2pcomm.CommAbortedException;
import io.p2pcomm.CommTimeoutException;
import io.p2pcomm.internal.engine.call.Failure;
import io.p2pcomm.internal.engine.call.Members;
import io.p2pcomm.internal.engine.fault.FailureDetector;
import io.p2pcomm.internal.engine.group.Group;
import io.p2pcomm.internal.engine.group.Rank;
import io.p2pcomm.internal.engine.progress.Deadlines;
import io.p2pcomm.internal.engine.progress.ProgressLoop;
import io.p2pcomm.internal.engine.progress.WaitOutcome;
import io.p2pcomm.internal.message.Messenger;
import java.time.Duration;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.function.BooleanSupplier;
import org.jspecify.annotations.Nullable;

/**
 * How groups and ranks end. A group finishes its calls and says so. With its last group a rank says goodbye, and waits for
 * each peer to close the connection, which shows that the peer has read all and mapped nothing.
 */
final class Shutdown {
    /** The wait of a rank that is in a hurry: interrupted or failed. */
    private static final Duration BRIEFLY = Duration.ofSeconds(1);

    private final ProgressLoop loop;
    private final RankProgress progress;
    private final Rank groups;
    private final FailureDetector detector;
    private final Messenger messenger;
    private final Duration timeout;
    private final Runnable releaseRank;

    /** The groups that some thread is in the middle of closing. One whose closing an error broke off is closed anew. */
    private final Set<Group> underWay = new HashSet<>();

    /** Whether a communicator of its own ended well. One that it was shrunk from may be closed after it. */
    private boolean healthy;

    /** Whether the job goes on in a later engine, which will name a peer that does not answer here. */
    private volatile boolean superseded;

    private boolean saidGoodbye;
    private boolean released;

    /** @param releaseRank frees all that the rank holds, once it has nothing more to say */
    Shutdown(
            ProgressLoop loop,
            RankProgress progress,
            Rank groups,
            FailureDetector detector,
            Messenger messenger,
            Duration timeout,
            Runnable releaseRank) {
        this.loop = loop;
        this.progress = progress;
        this.groups = groups;
        this.detector = detector;
        this.messenger = messenger;
        this.timeout = timeout;
        this.releaseRank = releaseRank;
    }

    void supersede() {
        superseded = true;
    }

    /** Shuts a group down, with the groups that were split from it. Takes the rank's lock; does nothing a second time. */
    void shutDown(Group group) {
        loop.refuseReentry();
        boolean interrupted = Thread.interrupted();
        List<Group> family = new ArrayList<>();
        RuntimeException problem;
        try {
            problem = loop.<@Nullable RuntimeException>locked(() -> {
                family.addAll(group.family(_ -> true));
                return end(group, interrupted);
            });
        } finally {
            family.forEach(Group::cancelFailureWatch);
            if (interrupted) {
                Thread.currentThread().interrupt();
            }
        }
        loop.join();
        if (problem != null) {
            throw problem;
        }
    }

    private @Nullable RuntimeException end(Group group, boolean hurried) {
        if (released || underWay.contains(group)) {
            return null;
        }
        Duration patience = hurried ? BRIEFLY : timeout;
        long deadline = Deadlines.after(patience);
        RuntimeException problem = leave(group, deadline, patience);
        healthy |= group.parent() == null && group.failure() == null;
        if (saidGoodbye || groups.anyOpen()) {
            return problem;
        }
        BitSet silent;
        try {
            silent = sayGoodbye(deadline);
        } finally {
            released = true;
            releaseRank.run();
        }
        if (problem == null && healthy && !hurried && !superseded && !silent.isEmpty()) {
            String unconfirmed = Members.list(silent) + " did not confirm having all that was sent";
            return Thread.currentThread().isInterrupted()
                    ? new CommAbortedException("shutdown was interrupted: " + unconfirmed)
                    : new CommTimeoutException(
                            "shutdown timed out after " + Deadlines.format(patience) + ": " + unconfirmed);
        }
        return problem;
    }

    /** Closes the group and those made from it, each after its children. Returns the first problem. */
    private @Nullable RuntimeException leave(Group group, long deadline, Duration patience) {
        List<Group> family = group.family(each -> !each.isClosed() && !underWay.contains(each));
        family.forEach(Group::beginClosing);
        RuntimeException first = null;
        for (Group each : family.reversed()) {
            RuntimeException problem = leaveAlone(each, deadline, patience);
            first = first == null ? problem : first;
        }
        return first;
    }

    private @Nullable RuntimeException leaveAlone(Group group, long deadline, Duration patience) {
        if (released || group.isClosed() || !underWay.add(group)) {
            return null;
        }
        try {
            return finishCallsAndClose(group, deadline, patience);
        } finally {
            underWay.remove(group);
        }
    }

    private @Nullable RuntimeException finishCallsAndClose(Group group, long deadline, Duration patience) {
        RuntimeException problem = null;
        group.cancelUnmatchedReceives();
        boolean hadWork = !group.isIdle();
        WaitOutcome outcome = loop.awaitCondition(group::isIdle, deadline);
        if (outcome != WaitOutcome.DONE) {
            problem = giveUp(group, outcome == WaitOutcome.INTERRUPTED, patience);
        }
        loop.guarded(() -> findLateMismatch(group));
        Failure failure = group.unreportedFailure();
        if (problem == null && failure != null && (hadWork || failure.kind() == Failure.Kind.MISMATCH)) {
            problem = group.exceptionFor(failure, "shutdown");
        }
        groups.close(group);
        return problem;
    }

    private RuntimeException giveUp(Group group, boolean interrupted, Duration patience) {
        String text = "shutdown " + (interrupted ? "was interrupted" : "timed out after " + Deadlines.format(patience))
                + ", with " + group.describeUnfinished();
        loop.guarded(() -> group.abort(text, null));
        group.markFailureReported();
        return interrupted ? new CommAbortedException(text) : new CommTimeoutException(text);
    }

    /** A call that this rank has completed may yet turn out to differ from a peer's. Other groups are left alone. */
    private void findLateMismatch(Group group) {
        progress.catchUp();
        group.tick(System.nanoTime());
        progress.turn();
    }

    /** Returns the ranks that did not answer. */
    private BitSet sayGoodbye(long deadline) {
        saidGoodbye = true;
        detector.livePeers().stream().forEach(peer -> {
            detector.expectToClose(peer);
            messenger.sayGoodbye(peer);
        });
        BooleanSupplier allClosed = () -> detector.livePeers().isEmpty();
        if (detector.ownFate() == null && healthy) {
            loop.awaitCondition(() -> progress.hasAborted() || allClosed.getAsBoolean(), deadline);
            healthy = !progress.hasAborted();
        }
        if (detector.ownFate() == null && !healthy) {
            loop.awaitCondition(allClosed, Deadlines.after(BRIEFLY));
        }
        return detector.livePeers();
    }
}
