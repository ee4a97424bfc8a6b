package io.p2pcomm.internal.engine;

import io.p2pcomm.internal.engine.call.CallLedger;
import io.p2pcomm.internal.engine.call.Failure;
import io.p2pcomm.internal.engine.call.Members;
import io.p2pcomm.internal.engine.call.Signatures;
import io.p2pcomm.internal.engine.exec.ExecutionResources;
import io.p2pcomm.internal.engine.exec.ScratchPool;
import io.p2pcomm.internal.engine.fault.FailureDetector;
import io.p2pcomm.internal.engine.fault.Notice;
import io.p2pcomm.internal.engine.fault.Witnesses;
import io.p2pcomm.internal.engine.group.Group;
import io.p2pcomm.internal.engine.group.GroupNews;
import io.p2pcomm.internal.engine.group.Lineage;
import io.p2pcomm.internal.engine.group.Observation;
import io.p2pcomm.internal.engine.group.Rank;
import io.p2pcomm.internal.engine.group.Tuning;
import io.p2pcomm.internal.engine.progress.Conditions;
import io.p2pcomm.internal.engine.progress.Core;
import io.p2pcomm.internal.engine.progress.DeferredEvents;
import io.p2pcomm.internal.engine.progress.ErrorBoundary;
import io.p2pcomm.internal.engine.progress.ProgressLoop;
import io.p2pcomm.internal.engine.progress.RankLock;
import io.p2pcomm.internal.engine.stream.StreamServices;
import io.p2pcomm.internal.memory.Copier;
import io.p2pcomm.internal.memory.NativeLoops;
import io.p2pcomm.internal.message.Messenger;
import io.p2pcomm.internal.message.PeerLink;
import io.p2pcomm.internal.message.Route;
import io.p2pcomm.internal.message.staging.Devices;
import io.p2pcomm.internal.reduce.HostReducer;
import io.p2pcomm.internal.status.StatusFile;
import io.p2pcomm.internal.transport.Poller;
import io.p2pcomm.internal.transport.shm.Hub;
import java.util.List;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/** Builds one rank of a job from its parts, each from those before it, and frees them at the end. It does nothing else. */
public final class Engine {
    /** What the rank has connected to its peers with; {@code release} frees what stands behind the routes. */
    public record Connections(
            int rank,
            RankLock lock,
            Poller poller,
            List<Route> routes,
            @Nullable Hub hub,
            NativeLoops loops,
            Devices devices,
            Witnesses witnesses,
            Runnable release) {}

    private final Runnable releaseLinks;
    private final ScratchPool scratch;
    private final ExitAnnouncer exits;
    private final StatusService status;
    private final Tracing tracing;

    // The parts that the rank's communicators work with.
    final Devices devices;
    final Messenger messenger;
    final DeferredEvents events;
    final CallLedger ledger;
    final Rank groups;
    final CallbackThreads callbacks;
    final RankProgress progress;
    final RankLock lock;
    final ProgressLoop loop;
    final ArenaGuard guard;
    final Regrouping regrouping;
    final Shutdown shutdown;
    final Allocator allocator;
    final StreamServices streams;
    final Communicator world;

    /** Starts a rank, and returns the group of the whole job. Needs the lock. */
    public static Communicator start(Connections connections, Tuning tuning) {
        return new Engine(connections, tuning).world;
    }

    Engine(Connections connections, Tuning tuning) {
        int rank = connections.rank;
        int size = connections.routes.size();
        Hub hub = connections.hub;
        lock = connections.lock;
        devices = connections.devices;
        releaseLinks = connections.release;

        ErrorBoundary boundary = new ErrorBoundary();
        Conditions conditions = new Conditions();
        Core core = new Core(tuning.crowdedHere());
        events = new DeferredEvents(boundary, conditions);
        messenger = new Messenger(connections.routes, tuning.crowdedHere(), devices, connections.loops);
        scratch = new ScratchPool(devices);
        ExecutionResources execution = new ExecutionResources(
                messenger,
                devices,
                new HostReducer(connections.loops),
                Copier.toSelf(connections.loops),
                scratch,
                events,
                hub);

        List<PeerLink> links = messenger.links();
        FailureDetector detector = new FailureDetector(
                rank,
                size,
                links,
                connections.witnesses,
                tuning.peerTimeout(),
                tuning.shortestPeerTimeout(),
                System.nanoTime());
        Signatures signatures = new Signatures();
        Observation observation = tuning.observation();
        tracing = new Tracing(rank, observation, links, detector);
        ledger = new CallLedger(signatures, tracing.writer());
        groups = new Rank(tuning, core, execution, links, detector, signatures, ledger);
        status = new StatusService(new StatusFile.Identity(observation.jobId(), rank, size), groups, detector, links);
        GroupNews news = new GroupNews(size, groups, detector);
        detector.reportTo(news::onFate);
        devices.keepAliveBy(() -> connections.lock.runForHolder(() -> detector.keepAlive(System.nanoTime()), boundary));

        callbacks = new CallbackThreads(rank);
        progress = new RankProgress(
                execution, detector, ledger, groups, conditions, callbacks, status, tracing, connections.poller);
        loop = new ProgressLoop(rank, progress, connections.lock, connections.poller, conditions, boundary, core);

        guard = new ArenaGuard(loop, groups);
        exits = new ExitAnnouncer(loop, groups, ledger, detector, messenger, tracing);
        regrouping = new Regrouping(loop, progress, groups, news, detector);
        shutdown = new Shutdown(loop, progress, groups, detector, messenger, tuning.shutdownTimeout(), this::release);
        allocator = new Allocator(loop, devices, hub == null ? null : hub.heap(), tuning.peerTimeout());
        streams = new StreamServices(loop, messenger, devices, tuning.peerTimeout(), tuning.sharesProcess());
        Members everyone = new Members(IntStream.range(0, size).toArray(), size, rank);
        world = new Communicator(this, regrouping.create(Lineage.WORLD, everyone, null));
        loadAhead();
        status.start(loop, observation.servesStatus());
        tracing.start();
        messenger.open(new Inbox(events, boundary, detector, news, signatures, exits, status, tracing));
        exits.install();
        loop.start();
    }

    /** A class whose initialiser runs out of heap is lost for good, and a full heap is when these are first needed. */
    @SuppressWarnings("ReturnValueIgnored")
    private static void loadAhead() {
        Notice.failed(0, new Failure(Failure.Kind.ABORTED, 0, ""), 0).frame();
        // A send returns this after its message has gone, when it must no longer fail.
        var _ = FinishedRequest.SUCCEEDED;
    }

    private void release() {
        loop.stop();
        guard.detach();
        callbacks.shutDown();
        exits.remove();
        try {
            status.close();
            tracing.close();
            messenger.ignoreAll();
            groups.all().forEach(Group::unmapSlots);
            allocator.close();
            scratch.close();
            devices.close();
        } finally {
            releaseLinks.run();
        }
    }
}
