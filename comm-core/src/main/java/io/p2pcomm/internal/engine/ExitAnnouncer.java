package io.p2pcomm.internal.engine;

import io.p2pcomm.internal.engine.call.CallLedger;
import io.p2pcomm.internal.engine.fault.FailureDetector;
import io.p2pcomm.internal.engine.fault.Notice;
import io.p2pcomm.internal.engine.group.Group;
import io.p2pcomm.internal.engine.group.Rank;
import io.p2pcomm.internal.engine.progress.Deadlines;
import io.p2pcomm.internal.engine.progress.ProgressLoop;
import io.p2pcomm.internal.message.Messenger;
import io.p2pcomm.internal.message.PeerLink;
import java.time.Duration;
import java.util.BitSet;
import java.util.List;

/**
 * For a program that ends without shutting down: a shutdown hook that lets slower peers finish what this rank has finished.
 * It closes nothing, since other threads and hooks may be using the communicator still.
 */
final class ExitAnnouncer {
    private static final Duration PATIENCE = Duration.ofSeconds(1);

    private final ProgressLoop loop;
    private final Rank groups;
    private final CallLedger ledger;
    private final FailureDetector detector;
    private final List<PeerLink> links;
    private final Messenger messenger;
    private final Tracing tracing;
    private final Thread hook = Thread.ofPlatform().name("p2pcomm-exit").unstarted(this::onExit);
    private final BitSet seenBy = new BitSet();
    private boolean removed;

    ExitAnnouncer(
            ProgressLoop loop,
            Rank groups,
            CallLedger ledger,
            FailureDetector detector,
            Messenger messenger,
            Tracing tracing) {
        this.tracing = tracing;
        this.loop = loop;
        this.groups = groups;
        this.ledger = ledger;
        this.detector = detector;
        this.links = messenger.links();
        this.messenger = messenger;
    }

    void install() {
        try {
            Runtime.getRuntime().addShutdownHook(hook);
        } catch (IllegalStateException _) {
            // Started by another hook: peers will see an exit without shutdown as a death.
        }
    }

    /** Needs the rank's lock. */
    void remove() {
        removed = true;
        try {
            Runtime.getRuntime().removeShutdownHook(hook);
        } catch (IllegalStateException _) {
            // The JVM is exiting, and the hook will find nothing to do.
        }
    }

    /** Answers the last of a peer's {@code EXITING} notices, for which its hook is waiting. */
    void acknowledge(int peer, Notice exiting) {
        if (exiting.count() != 0) {
            Notice.of(Notice.Topic.EXIT_SEEN, 0, 0, "").sendOver(links.get(peer));
        }
    }

    void onSeenBy(int peer) {
        seenBy.set(peer);
    }

    /** The thread that called for the exit may hold the lock for good, and the JVM waits for a hook however long. */
    private void onExit() {
        try {
            Thread.ofPlatform()
                    .name("p2pcomm-last-words")
                    .daemon()
                    .start(() -> loop.locked(this::announce))
                    .join(PATIENCE.multipliedBy(2));
        } catch (InterruptedException _) {
            Thread.currentThread().interrupt();
        }
        tracing.close();
    }

    private void announce() {
        if (removed) {
            return;
        }
        long deadline = Deadlines.after(PATIENCE);
        if (ledger.any()) {
            loop.awaitCondition(messenger::isFlushed, deadline);
            return;
        }
        List<Group> known = groups.all();
        detector.livePeers().stream().forEach(peer -> {
            for (Group group : known) {
                long last = group.equals(known.getLast()) ? 1 : 0;
                new Notice(Notice.Topic.EXITING, group.context(), group.completed(), 0, last, new byte[0])
                        .sendOver(links.get(peer));
            }
        });
        loop.awaitCondition(() -> detector.livePeers().stream().allMatch(seenBy::get), deadline);
    }
}
