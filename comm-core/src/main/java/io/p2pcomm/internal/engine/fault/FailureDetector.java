package io.p2pcomm.internal.engine.fault;

import io.p2pcomm.internal.engine.call.Failure;
import io.p2pcomm.internal.engine.progress.Deadlines;
import io.p2pcomm.internal.engine.progress.ProgressLoop;
import io.p2pcomm.internal.message.wire.ProtocolException;
import io.p2pcomm.internal.transport.FrameSink;
import java.time.Duration;
import java.util.Arrays;
import java.util.BitSet;
import java.util.Objects;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * Which ranks of the job are still there. A closed connection means that the process has ended; silence only means that
 * it cannot be counted on, and the difference decides a shrink's majority. What it finds, a rank's "fate", is final. It reads no clock and
 * has no thread: times are {@link System#nanoTime} values that its caller passes in.
 */
public final class FailureDetector {
    private static final int HEARTBEATS_PER_TIMEOUT = 6;

    /** A gap between ticks beyond this means that this rank was not running, so the silence was not its peers'. */
    private static final long PAUSE_NANOS = 4 * ProgressLoop.TICK_NANOS;

    /** How long after a pause what was sent during it may still be coming in. */
    private static final long BACKLOG_NANOS = 2_000_000_000;

    private final int ownRank;
    private final PeerLinks links;
    private final Duration timeout;
    private final @Nullable Failure[] fates;
    private final long[] lastHeard;

    /** Peers that have been given up while their links were too full to tell them. */
    private final BitSet yetToTell = new BitSet();

    /** Peers whose connections will close with no goodbye, and yet in good order. */
    private final BitSet leaving = new BitSet();

    private final long timeoutNanos;
    private final long shortestTimeoutNanos;
    private Consumer<Failure> onFate = _ -> {};
    private long lastTick;
    private long lastHeartbeat;

    /** Until then, peers that disappear may have given up on this rank during a pause, and then finished. */
    private long suspectUntil;

    /**
     * Creates a detector that has just heard from every peer.
     *
     * @param shortestTimeout the least of all ranks' timeouts, which sets the pace of heartbeats
     */
    public FailureDetector(
            int ownRank, int worldSize, PeerLinks links, Duration timeout, Duration shortestTimeout, long now) {
        this.ownRank = ownRank;
        this.links = links;
        this.timeout = timeout;
        this.fates = new Failure[worldSize];
        this.lastHeard = new long[worldSize];
        this.timeoutNanos = Deadlines.nanos(timeout);
        this.shortestTimeoutNanos = Deadlines.nanos(shortestTimeout);
        this.lastTick = now;
        this.lastHeartbeat = now;
        this.suspectUntil = now;
        Arrays.fill(lastHeard, now);
    }

    /** Sets who hears of each fate, before the links to that rank are cut. */
    public void reportTo(Consumer<Failure> onFate) {
        this.onFate = onFate;
    }

    /** Notes that the end of a peer's connection will be no death: its JVM is exiting, or this rank has said goodbye. */
    public void expectToClose(int rank) {
        leaving.set(rank);
    }

    /** The other ranks that are still there. */
    public BitSet livePeers() {
        BitSet live = new BitSet();
        for (int rank = 0; rank < fates.length; rank++) {
            live.set(rank, rank != ownRank && !isDown(rank));
        }
        return live;
    }

    /** Why the others have given up on this rank, if they have. */
    public @Nullable Failure ownFate() {
        return fates[ownRank];
    }

    /** How a rank went. This rank has a fate too, once the others have given up on it. */
    @Nullable
    public Failure fate(int jobRank) {
        return fates[jobRank];
    }

    public boolean isDown(int jobRank) {
        return fates[jobRank] != null;
    }

    public void tick(long now) {
        discountPause(now);
        sendHeartbeats(now);
        for (int rank = 0; rank < fates.length; rank++) {
            if (yetToTell.get(rank)) {
                evict(Objects.requireNonNull(fates[rank]));
            }
            if (rank == ownRank || isDown(rank)) {
                continue;
            }
            if (links.takeHeard(rank)) {
                lastHeard[rank] = now;
                if (now - suspectUntil + timeoutNanos > BACKLOG_NANOS) {
                    // Still spoken to, well after the pause: the whole job must have been suspended.
                    suspectUntil = lastTick - timeoutNanos;
                }
            } else if (now - lastHeard[rank] > timeoutNanos) {
                onDown(new Failure(
                        Failure.Kind.SILENT,
                        rank,
                        "it was silent for " + Deadlines.format(timeout) + ", so it is frozen or cut off"));
            }
        }
    }

    /** Takes the place of ticks while this rank cannot read its links, so that time does not count against its peers. */
    public void keepAlive(long now) {
        long gap = now - lastTick;
        if (gap >= ProgressLoop.TICK_NANOS) {
            lastTick = now;
            Arrays.setAll(lastHeard, rank -> lastHeard[rank] + gap);
            sendHeartbeats(now);
        }
    }

    private void sendHeartbeats(long now) {
        if (now - lastHeartbeat >= shortestTimeoutNanos / HEARTBEATS_PER_TIMEOUT) {
            lastHeartbeat = now;
            for (int rank = 0; rank < fates.length; rank++) {
                if (rank != ownRank && !isDown(rank)) {
                    links.heartbeat(rank);
                }
            }
        }
    }

    private void discountPause(long now) {
        long gap = now - lastTick;
        lastTick = now;
        if (gap > PAUSE_NANOS) {
            Arrays.setAll(lastHeard, rank -> lastHeard[rank] + gap);
        }
        if (gap > shortestTimeoutNanos - shortestTimeoutNanos / HEARTBEATS_PER_TIMEOUT) {
            suspectUntil = now + timeoutNanos;
        }
    }

    public void onGoodbye(int rank) {
        onDown(new Failure(Failure.Kind.LEFT, rank, "it shut down in good order"));
    }

    public void onEnd(int rank, FrameSink.Ending ending, String detail, long now) {
        discountPause(now);
        if (isDown(rank)) {
            if (ending == FrameSink.Ending.CLOSED) {
                yetToTell.clear(rank);
                links.disconnect(rank);
            }
        } else if (ending == FrameSink.Ending.SEVERED) {
            onOutcast("it stopped answering rank " + rank + " of the job");
        } else if (ending == FrameSink.Ending.BROKEN) {
            onDown(new Failure(Failure.Kind.SILENT, rank, detail));
        } else if (leaving.get(rank)) {
            onGoodbye(rank);
        } else {
            if (now - suspectUntil < 0) {
                onOutcast("it was stopped for longer than the peer timeout");
            }
            onDown(new Failure(Failure.Kind.EXITED, rank, detail));
        }
    }

    /** Ends all dealings with a peer, by this rank's own finding or on another's word. */
    public void onDown(Failure fate) {
        int rank = fate.culprit();
        if (isDown(rank)) {
            return;
        }
        fates[rank] = fate;
        onFate.accept(fate);
        if (fate.kind() == Failure.Kind.SILENT) {
            evict(fate);
        } else {
            links.disconnect(rank);
        }
    }

    /** Takes a peer's word that a rank has died or fallen silent, which may be this one. */
    public void onReported(Failure fate) {
        if (fate.culprit() == ownRank) {
            onOutcast(fate.detail());
        } else {
            onDown(fate);
        }
    }

    /** Gives up a peer that has said something which no healthy rank would. */
    public void onNonsense(int rank, ProtocolException nonsense) {
        onDown(new Failure(Failure.Kind.SILENT, rank, "it " + nonsense.getMessage()));
    }

    private void evict(Failure fate) {
        Notice notice = Notice.of(Notice.Topic.EVICTED, 0, 0, fate.detail());
        boolean told = links.evict(fate.culprit(), notice);
        yetToTell.set(fate.culprit(), !told);
    }

    /** The others have given up on this rank, so it is the one at fault. */
    public void onOutcast(String why) {
        if (!isDown(ownRank)) {
            Failure fate = new Failure(Failure.Kind.SILENT, ownRank, why);
            fates[ownRank] = fate;
            onFate.accept(fate);
        }
    }
}
