package io.p2pcomm.internal.engine;

import io.p2pcomm.internal.engine.call.CallLedger;
import io.p2pcomm.internal.engine.call.Failure;
import io.p2pcomm.internal.engine.call.Members;
import io.p2pcomm.internal.engine.call.Signatures;
import io.p2pcomm.internal.engine.exec.ExecutionResources;
import io.p2pcomm.internal.engine.exec.ScratchPool;
import io.p2pcomm.internal.engine.fault.FailureDetector;
import io.p2pcomm.internal.engine.fault.MessengerLinks;
import io.p2pcomm.internal.engine.fault.Notice;
import io.p2pcomm.internal.engine.fault.PeerLinks;
import io.p2pcomm.internal.engine.group.GroupNews;
import io.p2pcomm.internal.engine.group.GroupRegistry;
import io.p2pcomm.internal.engine.group.Lineage;
import io.p2pcomm.internal.engine.group.RankServices;
import io.p2pcomm.internal.engine.group.Tuning;
import io.p2pcomm.internal.engine.progress.Conditions;
import io.p2pcomm.internal.engine.progress.DeferredEvents;
import io.p2pcomm.internal.engine.progress.ErrorBoundary;
import io.p2pcomm.internal.engine.progress.ProgressLoop;
import io.p2pcomm.internal.engine.progress.RankLock;
import io.p2pcomm.internal.engine.stream.StreamServices;
import io.p2pcomm.internal.memory.Copier;
import io.p2pcomm.internal.memory.NativeLoops;
import io.p2pcomm.internal.message.Messenger;
import io.p2pcomm.internal.message.Route;
import io.p2pcomm.internal.message.staging.Devices;
import io.p2pcomm.internal.reduce.HostReducer;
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
            Runnable release) {}

    private final Devices devices;
    private final Runnable releaseLinks;
    private final Messenger messenger;
    private final ScratchPool scratch;
    private final ArenaGuard guard;
    private final CallbackThreads callbacks;
    private final ExitAnnouncer exits;
    private final Observers observers;

    // Not private, so that tests can script a rank from below its public API.
    final GroupRegistry groups;
    final RankProgress progress;
    final ProgressLoop loop;
    final Regrouping regrouping;
    final GroupHandle world;

    /** Starts a rank, and returns the group of the whole job. Needs the lock. */
    public static GroupHandle start(Connections connections, Tuning tuning) {
        return new Engine(connections, tuning).world;
    }

    Engine(Connections connections, Tuning tuning) {
        int rank = connections.rank;
        int size = connections.routes.size();
        Hub hub = connections.hub;
        devices = connections.devices;
        releaseLinks = connections.release;

        ErrorBoundary boundary = new ErrorBoundary();
        Conditions conditions = new Conditions();
        DeferredEvents events = new DeferredEvents(boundary, conditions);
        messenger = new Messenger(connections.routes, tuning.crowdedHere(), devices, connections.loops);
        scratch = new ScratchPool(devices);
        ExecutionResources execution = new ExecutionResources(
                messenger,
                devices,
                new HostReducer(connections.loops),
                Copier.toSelf(connections.loops),
                scratch,
                events,
                tuning.crowdedHere());

        PeerLinks links = new MessengerLinks(messenger, size);
        FailureDetector detector = new FailureDetector(
                rank, size, links, tuning.peerTimeout(), tuning.shortestPeerTimeout(), System.nanoTime());
        Signatures signatures = new Signatures();
        observers = new Observers(rank, size, tuning.observation(), links, detector);
        CallLedger ledger = new CallLedger(signatures, observers.trace());
        groups = new GroupRegistry(new RankServices(tuning, execution, links, detector, signatures, ledger));
        GroupNews news = new GroupNews(size, groups, detector);
        detector.reportTo(news::onFate);
        devices.keepAliveBy(() -> detector.keepAlive(System.nanoTime()));

        callbacks = new CallbackThreads(rank);
        progress = new RankProgress(
                execution, detector, ledger, groups, conditions, callbacks, observers, connections.poller, hub);
        loop = new ProgressLoop(
                rank, progress, connections.lock, connections.poller, conditions, boundary, tuning.crowdedHere());

        guard = new ArenaGuard(loop, groups);
        exits = new ExitAnnouncer(loop, groups, ledger, detector, links, messenger, observers);
        regrouping = new Regrouping(loop, progress, groups, news, detector);
        CallGate gate = new CallGate(loop, progress, groups, guard, devices, callbacks);
        StreamServices streams =
                new StreamServices(loop, messenger, devices, tuning.peerTimeout(), tuning.sharesProcess());
        Members everyone = new Members(IntStream.range(0, size).toArray(), size, rank);
        world = new GroupHandle(
                regrouping.create(Lineage.WORLD, everyone, null),
                gate,
                new StreamGate(streams, progress, gate, groups, ledger, guard, callbacks),
                regrouping,
                new Shutdown(loop, progress, groups, detector, messenger, tuning.shutdownTimeout(), this::release),
                new Allocator(loop, devices, hub == null ? null : hub.heap(), tuning.peerTimeout()),
                loop,
                events,
                messenger,
                devices);

        loadWhatAbortingNeeds();
        observers.start(loop, groups);
        messenger.open(new Inbox(events, boundary, detector, news, signatures, exits, observers));
        exits.install();
        loop.start();
    }

    /** A class whose initialiser runs out of heap is lost for good, and a full heap is when these are first needed. */
    @SuppressWarnings("ReturnValueIgnored")
    private static void loadWhatAbortingNeeds() {
        Notice.failed(0, new Failure(Failure.Kind.ABORTED, 0, ""), 0).frame();
    }

    private void release() {
        loop.stop();
        guard.detach();
        callbacks.shutDown();
        exits.remove();
        try {
            observers.close();
            messenger.ignoreAll();
            scratch.close();
            devices.close();
        } finally {
            releaseLinks.run();
        }
    }
}
