package io.p2pcomm.internal.engine;

import io.p2pcomm.internal.engine.call.CallLedger;
import io.p2pcomm.internal.engine.exec.ExecutionResources;
import io.p2pcomm.internal.engine.fault.FailureDetector;
import io.p2pcomm.internal.engine.group.Rank;
import io.p2pcomm.internal.engine.progress.Conditions;
import io.p2pcomm.internal.engine.progress.DeferredEvents;
import io.p2pcomm.internal.engine.progress.Progress;
import io.p2pcomm.internal.message.Messenger;
import io.p2pcomm.internal.message.staging.Devices;
import io.p2pcomm.internal.transport.Poller;
import io.p2pcomm.internal.transport.shm.Hub;
import org.jspecify.annotations.Nullable;

/** One rank's work, in the order in which the {@link ProgressLoop} has it done: links, then groups, then bad news. */
final class RankProgress implements Progress {
    private static final int MAX_DRAIN_TURNS = 64;
    private static final int MAX_TICK_POLLS = 256;

    /** For a call on a device that is waiting for a peer or for the device thread, both of which wake the poller. */
    private static final long DEVICE_POLL_NANOS = 5_000_000;

    /** For a flag or an event that a device has yet to reach. Nothing wakes the poller then, and the GPU waits for us. */
    private static final long BUSY_DEVICE_POLL_NANOS = 50_000;

    private final Messenger messenger;
    private final Devices devices;
    private final DeferredEvents events;
    private final FailureDetector detector;
    private final CallLedger ledger;
    private final Rank groups;
    private final Conditions conditions;
    private final CallbackThreads callbacks;
    private final StatusService status;
    private final Tracing tracing;
    private final Poller poller;
    private final @Nullable Hub hub;
    private boolean aborted;

    /** Whether the last sample found a call waiting for a peer, so that any work may be the end of that wait. */
    private boolean waitsAreTimed;

    RankProgress(
            ExecutionResources execution,
            FailureDetector detector,
            CallLedger ledger,
            Rank groups,
            Conditions conditions,
            CallbackThreads callbacks,
            StatusService status,
            Tracing tracing,
            Poller poller) {
        this.messenger = execution.messenger();
        this.devices = execution.devices();
        this.events = execution.events();
        this.detector = detector;
        this.ledger = ledger;
        this.groups = groups;
        this.conditions = conditions;
        this.callbacks = callbacks;
        this.status = status;
        this.tracing = tracing;
        this.poller = poller;
        this.hub = execution.hub();
    }

    @Override
    public int turn() {
        int work = messenger.progress() + devices.progress();
        if (work == 0 && ledger.anyProbing()) {
            work += messenger.sweep() + poller.poll(0);
        } else if (work == 0 && messenger.awaitsSockets()) {
            work += poller.poll(0);
        }
        work += groups.advance();
        if (events.any()) {
            deliverEvents();
            work++;
        }
        if (waitsAreTimed && work > 0) {
            sampleWaits(System.nanoTime());
        }
        return conditions.isEmpty() ? work : work + conditions.test();
    }

    /** All that has come is used up first, short of the sockets, so that bad news fails no call that could finish. */
    private void deliverEvents() {
        events.deliverUrgent();
        messenger.sweep();
        for (int turn = 0; turn < MAX_DRAIN_TURNS; turn++) {
            groups.advanceAllNext();
            if (messenger.progress() + groups.advance() == 0) {
                break;
            }
        }
        events.deliverAll();
    }

    @Override
    public void sampleWaits(long now) {
        waitsAreTimed = groups.sampleWaits(now);
    }

    @Override
    public int sweep() {
        return messenger.sweep();
    }

    /** Takes in all that peers have sent so far, and acts on it. */
    void catchUp() {
        // A poll reads little from a socket, and a peer may have sent its whole credit while this rank was elsewhere.
        for (int polls = 0; polls < MAX_TICK_POLLS && poller.poll(0) > 0; polls++) {}
        sweep();
        turn();
    }

    @Override
    public void tick() {
        catchUp();
        long now = System.nanoTime();
        detector.tick(now);
        groups.tick(now);
        sampleWaits(now);
        status.tick(now);
        tracing.tick();
        callbacks.retryBacklog();
        turn();
    }

    @Override
    public void wakePeers() {
        messenger.wakePeers();
    }

    @Override
    public void announceSleep(boolean sleeping) {
        if (sleeping) {
            groups.advanceAllNext();
        }
        if (hub != null) {
            hub.sleeping(sleeping);
        }
    }

    @Override
    public boolean hasWork() {
        return ledger.any() || events.any() || messenger.hasOutput() || devices.hasWork();
    }

    @Override
    public long pollNanos() {
        if (devices.takeFoundBusy() || ledger.anyFollowsFlags()) {
            return BUSY_DEVICE_POLL_NANOS;
        }
        return ledger.anyOnDevice() || devices.hasWork() ? DEVICE_POLL_NANOS : 0;
    }

    @Override
    public void abortAll(Throwable cause) {
        aborted = true;
        groups.abortAll(cause);
        ledger.clear();
        messenger.wakePeers();
    }

    /** Whether an error has aborted the whole rank. News from peers may have been lost with it. */
    boolean hasAborted() {
        return aborted;
    }

    @Override
    public void abandonLinks() {
        messenger.abandon();
    }
}
