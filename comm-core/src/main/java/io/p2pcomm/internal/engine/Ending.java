package io.p2pcomm.internal.engine;

import io.p2pcomm.CommAbortedException;
import io.p2pcomm.CommTimeoutException;
import java.time.Duration;
import java.util.BitSet;
import java.util.List;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;

/**
 * How groups and ranks end. A group finishes its operations and says so. With its last group a rank says goodbye, and
 * waits for each peer to close the connection, which shows that the peer has read all and mapped nothing.
 */
public final class Ending {
    /** The wait of a rank that is in a hurry: interrupted, failed, or exiting. */
    private static final Duration BRIEFLY = Duration.ofSeconds(1);

    private final Engine engine;
    private final Runnable releaseLinks;
    private final Thread exitHook;
    private final BitSet exitSeenBy = new BitSet();

    /** Whether a communicator of its own ended well. One that it was shrunk from may be closed after it. */
    private boolean healthy;

    private boolean saidGoodbye;
    private boolean released;

    Ending(Engine engine, Runnable releaseLinks) {
        this.engine = engine;
        this.releaseLinks = releaseLinks;
        this.exitHook = Thread.ofPlatform().name("p2pcomm-exit").unstarted(this::onExit);
    }

    /** Shuts a group down, with the groups that were split from it. Takes the rank's lock; does nothing a second time. */
    public static void shutDown(Group group) {
        Engine engine = group.engine;
        boolean interrupted = Thread.interrupted();
        RuntimeException problem;
        engine.driver.enter();
        try {
            problem = engine.ending.end(group, interrupted);
        } finally {
            engine.driver.leave();
            if (interrupted) {
                Thread.currentThread().interrupt();
            }
        }
        engine.driver.join();
        if (problem != null) {
            throw problem;
        }
    }

    boolean hasSaidGoodbye() {
        return saidGoodbye;
    }

    boolean isReleased() {
        return released;
    }

    private @Nullable RuntimeException end(Group group, boolean hurried) {
        if (group.closing) {
            return null;
        }
        Duration patience = hurried ? BRIEFLY : engine.tuning.shutdownTimeout();
        long deadline = Deadlines.after(patience);
        RuntimeException problem = leave(group, deadline, patience);
        healthy |= group.parent == null && group.failure == null;
        if (saidGoodbye || !engine.groups.all().stream().allMatch(each -> each.closed)) {
            return problem;
        }
        BitSet silent = sayGoodbye(healthy ? deadline : Deadlines.after(BRIEFLY));
        release();
        if (problem == null && healthy && !hurried && !silent.isEmpty()) {
            String unconfirmed = Members.list(silent) + " did not confirm having all that was sent";
            return Thread.currentThread().isInterrupted()
                    ? new CommAbortedException("shutdown was interrupted: " + unconfirmed)
                    : new CommTimeoutException(
                            "shutdown timed out after " + Deadlines.format(patience) + ": " + unconfirmed);
        }
        return problem;
    }

    private @Nullable RuntimeException leave(Group group, long deadline, Duration patience) {
        group.closing = true;
        RuntimeException problem = null;
        for (Group child : List.copyOf(group.children)) {
            RuntimeException childsProblem = child.closing ? null : leave(child, deadline, patience);
            problem = problem == null ? childsProblem : problem;
        }
        if (released) {
            return problem;
        }
        group.messages.cancelUnmatchedReceives(
                new Failure(Failure.Kind.ABORTED, engine.rank, "it shut down before a message came"));
        boolean hadWork = !group.isIdle();
        Driver.Outcome outcome = engine.awaitCondition(group::isIdle, deadline);
        if (outcome != Driver.Outcome.DONE) {
            boolean interrupted = outcome == Driver.Outcome.INTERRUPTED;
            String text = "shutdown "
                    + (interrupted ? "was interrupted" : "timed out after " + Deadlines.format(patience)) + ", with "
                    + Diagnostics.unfinished(group);
            group.abort(text, null);
            group.failureThrown = true;
            problem = interrupted ? new CommAbortedException(text) : new CommTimeoutException(text);
        }
        engine.tick();
        Failure failure = group.failure;
        if (problem == null
                && failure != null
                && !group.failureThrown
                && !(group.auxiliary && group.parent != null && failure.equals(group.parent.failure))
                && (hadWork || failure.kind() == Failure.Kind.MISMATCH)) {
            problem = group.exceptionFor(failure, "shutdown");
        }
        group.tellAll(
                group.collectives.history.summary(Notice.Kind.LEFT, group.context, group.collectives.completed()));
        group.closed = true;
        engine.messenger.close(group.collectives.mailbox);
        engine.messenger.close(group.messages.mailbox);
        group.collectives.runner.forgetBuffers();
        if (group.parent != null) {
            group.parent.children.remove(group);
        }
        return problem;
    }

    /** Returns the ranks that did not answer. */
    private BitSet sayGoodbye(long deadline) {
        saidGoodbye = true;
        livePeers().stream().forEach(rank -> engine.messenger.peer(rank).sayGoodbye());
        if (!engine.liveness.isDown(engine.rank)) {
            engine.awaitCondition(() -> livePeers().isEmpty(), deadline);
        }
        return livePeers();
    }

    private BitSet livePeers() {
        BitSet live = new BitSet();
        for (int rank = 0; rank < engine.size; rank++) {
            live.set(rank, rank != engine.rank && !engine.liveness.isDown(rank));
        }
        return live;
    }

    private void release() {
        released = true;
        engine.driver.stop();
        engine.releaseConditions();
        engine.guard.detach();
        engine.callbacks.shutdown();
        try {
            Runtime.getRuntime().removeShutdownHook(exitHook);
        } catch (IllegalStateException _) {
            // The JVM is exiting, and the hook will find nothing to do.
        }
        try {
            for (int rank = 0; rank < engine.size; rank++) {
                engine.messenger.peer(rank).ignore();
            }
            engine.scratch.close();
            engine.devices.close();
        } finally {
            releaseLinks.run();
        }
    }

    void watchForExit() {
        try {
            Runtime.getRuntime().addShutdownHook(exitHook);
        } catch (IllegalStateException _) {
            // Started by another hook: peers will see an exit without shutdown as a death.
        }
    }

    /** The thread that called for the exit may hold the lock for good, and the JVM waits for a hook however long. */
    private void onExit() {
        try {
            Thread.ofPlatform()
                    .name("p2pcomm-last-words")
                    .daemon()
                    .start(() -> engine.locked(this::announceExit))
                    .join(BRIEFLY.multipliedBy(2));
        } catch (InterruptedException _) {
            Thread.currentThread().interrupt();
        }
    }

    void onExitSeen(int rank) {
        exitSeenBy.set(rank);
    }

    /**
     * For a program that never shut down: lets slower peers finish what this rank has finished. It closes nothing, since
     * other threads and hooks may be using the communicator still.
     */
    private void announceExit() {
        if (released) {
            return;
        }
        long deadline = System.nanoTime() + TimeUnit.NANOSECONDS.convert(BRIEFLY);
        if (engine.hasOperations()) {
            engine.awaitCondition(() -> !engine.messenger.hasOutput(), deadline);
            return;
        }
        List<Group> open = engine.groups.all();
        livePeers().stream().mapToObj(engine.messenger::peer).forEach(peer -> {
            for (Group group : open) {
                long last = group == open.getLast() ? 1 : 0;
                new Notice(Notice.Kind.EXITING, group.context, group.collectives.completed(), 0, last, new byte[0])
                        .sendTo(peer);
            }
        });
        engine.awaitCondition(() -> livePeers().stream().allMatch(exitSeenBy::get), deadline);
    }
}
