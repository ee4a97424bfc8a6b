package io.p2pcomm.internal.engine;

import io.p2pcomm.internal.message.Peer;
import io.p2pcomm.internal.transport.FrameSink;
import java.util.Arrays;
import java.util.BitSet;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/**
 * Which ranks of the job are still there. A closed connection means that the process has ended; silence only means that
 * it cannot be counted on, and the difference decides a shrink's majority. A verdict is final.
 */
final class Liveness {
    private static final int HEARTBEATS_PER_TIMEOUT = 6;

    /** A gap between ticks beyond this means that this rank was not running, so the silence was not its peers'. */
    private static final long PAUSE_NANOS = 4 * Driver.TICK_NANOS;

    /** How long after a pause what was sent during it may still be coming in. */
    private static final long BACKLOG_NANOS = 2_000_000_000;

    private final Engine engine;
    private final @Nullable Failure[] fates;
    private final long[] lastHeard;

    /** Peers that have been given up while their links were too full to tell them. */
    private final BitSet yetToTell = new BitSet();

    private final long timeoutNanos;
    private final long shortestTimeoutNanos;
    private long lastTick = System.nanoTime();
    private long lastHeartbeat = lastTick;

    /** Until then, peers that disappear may have given up on this rank during a pause, and then finished. */
    private long suspectUntil = lastTick;

    Liveness(Engine engine) {
        this.engine = engine;
        this.fates = new Failure[engine.size];
        this.lastHeard = new long[engine.size];
        this.timeoutNanos = Deadlines.nanos(engine.tuning.peerTimeout());
        this.shortestTimeoutNanos = Deadlines.nanos(engine.tuning.shortestPeerTimeout());
        Arrays.fill(lastHeard, lastTick);
    }

    /** How a rank went. This rank has a fate too, once the others have given up on it. */
    @Nullable
    Failure fate(int jobRank) {
        return fates[jobRank];
    }

    boolean isDown(int jobRank) {
        return fates[jobRank] != null;
    }

    void tick(long now) {
        discountPause(now);
        sendHeartbeats(now);
        for (int rank = 0; rank < fates.length; rank++) {
            if (yetToTell.get(rank)) {
                evict(Objects.requireNonNull(fates[rank]));
            }
            if (rank == engine.rank || isDown(rank)) {
                continue;
            }
            Peer peer = engine.messenger.peer(rank);
            if (peer.takeHeard()) {
                lastHeard[rank] = now;
                if (now - suspectUntil + timeoutNanos > BACKLOG_NANOS) {
                    // Still spoken to, well after the pause: the whole job must have been suspended.
                    suspectUntil = lastTick - timeoutNanos;
                }
            } else if (now - lastHeard[rank] > timeoutNanos) {
                onDown(new Failure(
                        Failure.Kind.SILENT,
                        rank,
                        "it was silent for " + Deadlines.format(engine.tuning.peerTimeout())
                                + ", so it is frozen or cut off"));
            }
        }
    }

    /** Takes the place of ticks while this rank cannot read its links, so that time does not count against its peers. */
    void keepAlive(long now) {
        long gap = now - lastTick;
        if (gap >= Driver.TICK_NANOS) {
            lastTick = now;
            Arrays.setAll(lastHeard, rank -> lastHeard[rank] + gap);
            sendHeartbeats(now);
        }
    }

    private void sendHeartbeats(long now) {
        if (now - lastHeartbeat >= shortestTimeoutNanos / HEARTBEATS_PER_TIMEOUT) {
            lastHeartbeat = now;
            for (int rank = 0; rank < fates.length; rank++) {
                if (rank != engine.rank && !isDown(rank)) {
                    engine.messenger.peer(rank).heartbeat();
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

    void onGoodbye(int rank) {
        onDown(new Failure(Failure.Kind.LEFT, rank, "it shut down in good order"));
    }

    void onEnd(int rank, FrameSink.Ending ending, String detail) {
        long now = System.nanoTime();
        discountPause(now);
        if (isDown(rank)) {
            if (ending == FrameSink.Ending.CLOSED) {
                yetToTell.clear(rank);
                engine.messenger.peer(rank).disconnect();
            }
        } else if (ending == FrameSink.Ending.SEVERED) {
            onOutcast("it stopped answering rank " + rank + " of the job");
        } else if (ending == FrameSink.Ending.BROKEN) {
            onDown(new Failure(Failure.Kind.SILENT, rank, detail));
        } else if (engine.groups.isExiting(rank) || engine.ending.hasSaidGoodbye()) {
            onGoodbye(rank);
        } else {
            if (now - suspectUntil < 0) {
                onOutcast("it was stopped for longer than the peer timeout");
            }
            onDown(new Failure(Failure.Kind.EXITED, rank, detail));
        }
    }

    /** Ends all dealings with a peer, by this rank's own finding or on another's word. */
    void onDown(Failure fate) {
        int rank = fate.culprit();
        if (isDown(rank)) {
            return;
        }
        fates[rank] = fate;
        engine.groups.onFate(fate);
        if (fate.kind() == Failure.Kind.SILENT) {
            evict(fate);
        } else {
            engine.messenger.peer(rank).disconnect();
        }
    }

    private void evict(Failure fate) {
        Notice notice = Notice.of(Notice.Kind.EVICTED, 0, 0, fate.detail());
        boolean told = engine.messenger.peer(fate.culprit()).evict(notice.frame(), notice.payload());
        yetToTell.set(fate.culprit(), !told);
    }

    /** The others have given up on this rank, so it is the one at fault. */
    void onOutcast(String why) {
        if (!isDown(engine.rank)) {
            Failure fate = new Failure(Failure.Kind.SILENT, engine.rank, why);
            fates[engine.rank] = fate;
            engine.groups.onFate(fate);
        }
    }
}
