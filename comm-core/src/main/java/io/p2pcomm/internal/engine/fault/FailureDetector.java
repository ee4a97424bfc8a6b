package io.p2pcomm.internal.engine.fault;

import io.p2pcomm.internal.engine.call.Failure;
import io.p2pcomm.internal.engine.progress.Deadlines;
import io.p2pcomm.internal.engine.progress.ProgressLoop;
import io.p2pcomm.internal.message.PeerLink;
import io.p2pcomm.internal.message.wire.ProtocolException;
import io.p2pcomm.internal.transport.FrameSink;
import java.time.Duration;
import java.util.Arrays;
import java.util.BitSet;
import java.util.List;
import java.util.Objects;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * Which ranks of the job are still there. What it finds, a rank's "fate", is final. A rank that is down may be running still:
 * {@link Deaths} knows which have ended, and the difference decides a shrink's majority. The detector reads no clock and has no
 * thread: times are {@link System#nanoTime} values that its caller passes in.
 */
public final class FailureDetector {
    private static final int HEARTBEATS_PER_TIMEOUT = 6;

    /** A gap between ticks beyond this means that this rank was not running, so the silence was not its peers'. */
    private static final long PAUSE_NANOS = 4 * ProgressLoop.TICK_NANOS;

    /** How long after a pause what was sent during it may still be coming in. */
    private static final long BACKLOG_NANOS = 2_000_000_000;

    private final int ownRank;
    private final List<PeerLink> links;
    private final Witnesses witnesses;
    private final Deaths deaths;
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
            int ownRank,
            int worldSize,
            List<PeerLink> links,
            Witnesses witnesses,
            Duration timeout,
            Duration shortestTimeout,
            long now) {
        this.ownRank = ownRank;
        this.links = links;
        this.witnesses = witnesses;
        this.deaths = new Deaths(ownRank, witnesses, shortestTimeout);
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

    /** Whether a witness has seen the peer's process go, and that counts for this rank. */
    boolean hasEnded(int peer) {
        return deaths.hasEnded(peer);
    }

    /** Whether the peer is down without having said so or been seen to end. */
    public boolean mayBeRunningApart(int peer) {
        Failure fate = fates[peer];
        return fate != null && fate.kind() != Failure.Kind.LEFT && !deaths.hasEnded(peer);
    }

    public Witnesses witnesses() {
        return witnesses;
    }

    public void tick(long now) {
        discountPause(now);
        sendHeartbeats(now);
        witnesses.poll();
        for (int rank = 0; rank < fates.length; rank++) {
            if (yetToTell.get(rank)) {
                evict(Objects.requireNonNull(fates[rank]));
            }
            if (rank == ownRank) {
                continue;
            }
            if (isDown(rank)) {
                lookForWitness(rank, now);
            } else if (links.get(rank).takeHeard()) {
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

    private void lookForWitness(int rank, long now) {
        if (deaths.isWatched(rank) && deaths.watch(rank, now)) {
            links.get(rank).disconnect();
            if (deaths.hasEnded(rank)) {
                testify(rank);
            }
        }
        if (mayBeRunningApart(rank) && witnesses.launcherSawEnd(rank)) {
            deaths.markEnded(rank);
        }
    }

    /** Tells the peers that a neighbour has ended. An outcast may have missed that neighbour's votes, and so keeps quiet. */
    private void testify(int ended) {
        if (!isDown(ownRank)) {
            Notice notice = Notice.of(Notice.Topic.ENDED, 0, ended, "");
            livePeers().stream()
                    .filter(peer -> !deaths.hasLeftOut(ended, peer))
                    .forEach(peer -> notice.sendOver(links.get(peer)));
        }
    }

    /** Takes the place of ticks while this rank cannot read its links, so that time does not count against its peers. */
    public void keepAlive(long now) {
        long gap = now - lastTick;
        if (gap >= ProgressLoop.TICK_NANOS) {
            lastTick = now;
            Arrays.setAll(lastHeard, rank -> lastHeard[rank] + gap);
            sendHeartbeats(now);
            witnesses.poll();
        }
    }

    private void sendHeartbeats(long now) {
        if (now - lastHeartbeat >= shortestTimeoutNanos / HEARTBEATS_PER_TIMEOUT) {
            lastHeartbeat = now;
            for (int rank = 0; rank < fates.length; rank++) {
                if (rank != ownRank && !isDown(rank)) {
                    links.get(rank).heartbeat();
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
                links.get(rank).disconnect();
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
            onClosed(rank, detail, now);
        }
    }

    private void onClosed(int rank, String detail, long now) {
        if (witnesses.seesGone(rank)) {
            onDown(new Failure(Failure.Kind.EXITED, rank, detail));
            testify(rank);
            return;
        }
        deaths.onLost(rank, true, now);
        if (deaths.isWatched(rank)) {
            // It may not have noticed yet, and must not count this rank's end if that comes after a vote without it.
            Notice.of(Notice.Topic.CUT_OFF, 0, 0, "").sendOver(links.get(rank));
        }
        onDown(lost(rank, detail));
    }

    private Failure lost(int rank, String detail) {
        return new Failure(
                Failure.Kind.LOST,
                rank,
                detail + ", as rank " + ownRank + " of the job saw it, so it has died or is cut off");
    }

    /** Takes a notice about who is still there. */
    public void onNotice(int sender, Notice notice, long now) {
        switch (notice.topic()) {
            case EVICTED -> onOutcast(notice.text());
            case CUT_OFF -> {
                deaths.onLost(sender, false, now);
                onDown(lost(sender, "its connection closed"));
            }
            case LEAVES_OUT -> deaths.addLeftOut(sender, BitSet.valueOf(notice.payload()));
            default -> onWitnessed(sender, notice.tag());
        }
    }

    private void onWitnessed(int witness, long rank) {
        if (rank < 0 || rank >= fates.length || rank == ownRank || rank == witness) {
            throw new ProtocolException("claimed to have seen rank " + rank + " end");
        }
        deaths.markEnded((int) rank);
        onDown(new Failure(Failure.Kind.EXITED, (int) rank, "rank " + witness + " of the job saw its process go"));
    }

    /**
     * Prepares a vote in a shrink for a side without these peers, none of which is known to have ended. Returns false while the
     * vote has to wait for a witness. Otherwise the peers have been given up, and this rank's own witnesses know of it.
     */
    boolean leaveOut(BitSet peers, boolean hasMajority, long now) {
        if (peers.stream().anyMatch(peer -> deaths.isTooSoonToLeaveOut(peer, hasMajority, now))
                || peers.stream().anyMatch(this::isAboutToClose)) {
            return false;
        }
        BitSet added = deaths.addLeftOut(ownRank, peers);
        for (int peer : added.stream().toArray()) {
            // Otherwise it would wait for this rank's proposal, or later take this rank's end for a vote.
            onDown(new Failure(Failure.Kind.SILENT, peer, "the ranks that shrank had lost touch with it"));
        }
        if (!added.isEmpty()) {
            witnesses.recordLeftOut(added);
            Notice notice = new Notice(Notice.Topic.LEAVES_OUT, 0, 0, 0, 0, added.toByteArray());
            livePeers().stream()
                    .filter(witnesses::isNeighbour)
                    .forEach(neighbour -> notice.sendOver(links.get(neighbour)));
        }
        return witnesses.flushRecords();
    }

    /** Another host may notice a neighbour's death first. This rank is a witness only if it listens to the very end. */
    private boolean isAboutToClose(int peer) {
        return !isDown(peer) && witnesses.isNeighbour(peer) && witnesses.seesGone(peer);
    }

    /** Ends all dealings with a peer, by this rank's own finding or on another's word. */
    public void onDown(Failure fate) {
        int rank = fate.culprit();
        if (isDown(rank)) {
            return;
        }
        fates[rank] = fate;
        if (fate.kind() == Failure.Kind.EXITED) {
            deaths.markEnded(rank);
        }
        onFate.accept(fate);
        if (fate.kind() == Failure.Kind.SILENT) {
            evict(fate);
        } else if (!deaths.isWatched(rank)) {
            // A watched neighbour keeps its shared memory for now. Finding that severed, it would take itself for an
            // outcast.
            links.get(rank).disconnect();
        }
    }

    /** Takes a peer's word that a rank has fallen silent, which may be this one. */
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

    /** Tells every peer that it is out of the job, before any other word from this rank could count as its end. */
    public void evictAll(String reason) {
        livePeers().stream().forEach(peer -> evict(new Failure(Failure.Kind.SILENT, peer, reason)));
    }

    private void evict(Failure fate) {
        Notice notice = Notice.of(Notice.Topic.EVICTED, 0, 0, fate.detail());
        boolean told = links.get(fate.culprit()).evict(notice.frame(), notice.payload());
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
