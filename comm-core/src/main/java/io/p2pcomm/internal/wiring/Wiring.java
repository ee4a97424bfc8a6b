package io.p2pcomm.internal.wiring;

import io.p2pcomm.CommException;
import io.p2pcomm.CommOptions.Cuda;
import io.p2pcomm.CommOptions.Native;
import io.p2pcomm.CommOptions.Transport;
import io.p2pcomm.internal.bootstrap.Job;
import io.p2pcomm.internal.bootstrap.config.DescriptorLimit;
import io.p2pcomm.internal.bootstrap.config.ResourceLimits;
import io.p2pcomm.internal.bootstrap.config.Settings;
import io.p2pcomm.internal.bootstrap.mesh.Mesh;
import io.p2pcomm.internal.engine.Engine;
import io.p2pcomm.internal.engine.group.Observation;
import io.p2pcomm.internal.engine.group.Tuning;
import io.p2pcomm.internal.engine.progress.RankLock;
import io.p2pcomm.internal.memory.NativeLoops;
import io.p2pcomm.internal.message.Route;
import io.p2pcomm.internal.message.staging.Devices;
import io.p2pcomm.internal.os.Linux;
import io.p2pcomm.internal.transport.Link;
import io.p2pcomm.internal.transport.Poller;
import io.p2pcomm.internal.transport.fabric.Fabric;
import io.p2pcomm.internal.transport.fabric.FabricLink;
import io.p2pcomm.internal.transport.local.MemoryLink;
import io.p2pcomm.internal.transport.shm.Hub;
import io.p2pcomm.internal.transport.tcp.NettyVersion;
import io.p2pcomm.internal.transport.tcp.Slabs;
import io.p2pcomm.internal.transport.tcp.SocketPoller;
import io.p2pcomm.internal.transport.tcp.TcpLink;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.function.BooleanSupplier;
import java.util.function.IntPredicate;
import java.util.function.IntUnaryOperator;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** One attempt to join: connects the mesh, agrees with each peer on the best paths to it, and starts the engine. */
final class Wiring {
    private static final Logger LOG = LoggerFactory.getLogger(Wiring.class);

    private final Settings settings;
    private final RankLock lock = new RankLock();
    private final ShmProbe shm = new ShmProbe();
    private @Nullable Devices devices;
    private @Nullable Slabs slabs;
    private @Nullable Fabric fabric;

    /** These two are known once the mesh is, as a newcomer is told them. */
    private int rank;

    private int size;

    Wiring(Settings settings) {
        this.settings = settings;
    }

    static Tuning tuning(
            Settings settings,
            Duration shortestPeerTimeout,
            List<Integer> hosts,
            boolean crowdedHere,
            boolean crowdedAnywhere,
            boolean sharesProcess,
            long jobId) {
        return new Tuning(
                settings.peerTimeout(),
                shortestPeerTimeout,
                settings.operationTimeout(),
                settings.shutdownTimeout(),
                settings.algorithms(),
                hosts,
                crowdedHere,
                crowdedAnywhere,
                sharesProcess,
                observation(settings, jobId));
    }

    private static Observation observation(Settings settings, long jobId) {
        return new Observation(
                jobId, settings.warnAfter(), settings.trace(), Linux.isSupported() && !settings.portable());
    }

    /** The C library, as far as the settings allow it. */
    static NativeLoops loops(Settings settings) {
        if (settings.nativeKernels() == Native.OFF) {
            return NativeLoops.absent("P2PCOMM_NATIVE=off");
        }
        NativeLoops loops = settings.portable() ? NativeLoops.absent("P2PCOMM_PORTABLE=1") : NativeLoops.best();
        if (settings.nativeKernels() == Native.ON && !loops.isPresent()) {
            throw new CommException("P2PCOMM_NATIVE=on was asked for, but the C library cannot be used: " + loops);
        }
        return loops;
    }

    /** The job is not kept: the engine holds on to this object, and a grown job refers to the engine before it. */
    Membership.Joined join(Job job, BooleanSupplier givenUp) {
        try {
            return connect(job, givenUp);
        } catch (RuntimeException | Error e) {
            Optional<CommException> limit = ResourceLimits.behind(e);
            if (limit.isPresent()) {
                throw limit.get();
            }
            if (e instanceof LinkageError || e instanceof ClassCastException) {
                NettyVersion.explain(e);
            }
            throw e;
        }
    }

    private Membership.Joined connect(Job job, BooleanSupplier givenUp) {
        lock.lock();
        try {
            SocketPoller network = new SocketPoller(settings.portable(), lock::isHeldBy);
            Runnable release = () -> {
                if (fabric != null) {
                    fabric.close();
                }
                network.close();
                if (slabs != null) {
                    slabs.close();
                }
                shm.close();
            };
            Mesh mesh = null;
            try {
                network.abortWhen(givenUp);
                mesh = job.connect(network, settings);
                rank = mesh.rank();
                size = mesh.size();
                slabs = new Slabs(size);
                return negotiate(job, mesh, network, slabs, release);
            } catch (RuntimeException | Error e) {
                network.abortWhen(() -> false);
                if (mesh != null) {
                    mesh.fail(String.valueOf(e.getMessage()));
                }
                try (Devices _ = devices) {
                    release.run();
                }
                throw e;
            }
        } finally {
            lock.unlock();
        }
    }

    private Membership.Joined negotiate(Job job, Mesh mesh, SocketPoller network, Slabs slabs, Runnable release) {
        NativeLoops loops = loops(settings);
        Census census = Census.take(mesh, job, settings);
        List<Integer> neighbours = census.neighbours(rank);
        int localRank = census.localRank(rank);
        ProcessWitnesses witnesses = census.witnesses(rank);

        PathChoice shared = new PathChoice(
                mesh, shm.run(mesh, rank, neighbours, settings, loops), settings.transport() == Transport.SHM);
        require(shared, "P2PCOMM_TRANSPORT=shm", _ -> true);
        // Where the platform has only TCP, nothing is wrong and a user could change nothing.
        if (settings.transport() == Transport.AUTO && !settings.portable() && Linux.isSupported()) {
            logFallback(shared, neighbours, _ -> true, "shared memory", "TCP");
        }

        if (census.anyAsksForFabric()) {
            fabric = FabricProbe.run(mesh, settings, network, localRank, peer -> !shared.joins(rank, peer));
        }

        Hub hub = shm.hub();
        Devices opened = Gpus.open(settings, localRank, hub == null ? null : hub.heap(), network::wakeup);
        devices = opened;
        PathChoice ipc;
        try (IpcProbe probe = new IpcProbe(opened, settings.cuda())) {
            ipc = new PathChoice(mesh, probe.run(mesh, rank, neighbours), settings.cuda() == Cuda.IPC);
            require(ipc, "P2PCOMM_CUDA=ipc", probe::hasGpu);
            if (settings.cuda() == Cuda.AUTO && opened.isPresent()) {
                logFallback(ipc, neighbours, probe::hasGpu, "CUDA IPC", "staging");
            }
        }
        finish(mesh, census, peer -> fabric == null && !shared.joins(rank, peer));
        network.abortWhen(() -> false);

        List<Route> routes = new ArrayList<>();
        for (int peer = 0; peer < size; peer++) {
            Link control = peer == rank ? MemoryLink.loopback() : new TcpLink(mesh.connections(peer), slabs);
            Link fast = shared.joins(rank, peer) ? shm.link(peer) : null;
            FabricLink remote = fabric == null ? null : fabric.link(peer);
            if (remote != null) {
                fast = remote;
                control = remote.beside(control);
            }
            routes.add(new Route(
                    fast == null ? control : fast,
                    control,
                    peer == rank ? "it is this rank" : ipc.whyNot(rank, rank, peer)));
        }
        Tuning tuning = tuning(
                settings,
                census.shortestPeerTimeout(),
                shared.islands(),
                census.isCrowded(rank),
                census.isCrowdedAnywhere(),
                census.sharesProcess(rank),
                census.jobId());
        Membership.Placement place = new Membership.Placement(
                localRank,
                neighbours,
                census.hosts(),
                network.usesEpoll(),
                shared.reasonsOf(rank),
                loops,
                witnesses.launched());
        Poller poller = fabric == null ? network : fabric;
        return new Membership.Joined(
                Engine.start(
                        new Engine.Connections(rank, lock, poller, routes, hub, loops, opened, witnesses, release),
                        tuning),
                place);
    }

    /** Ends joining, with several connections to the peers whose data goes by TCP and that agree to more than one. */
    private void finish(Mesh mesh, Census census, IntPredicate dataGoesByTcp) {
        IntUnaryOperator sockets = peer -> peer != rank && dataGoesByTcp.test(peer) ? census.sockets(rank, peer) : 1;
        int extra = IntStream.range(0, size).map(sockets).sum() - size;
        if (extra > 0) {
            settings.sockets().ifPresent(asked -> DescriptorLimit.requireForSockets(asked, extra));
        }
        mesh.finish(sockets, census.jobId());
    }

    /** Fails on every rank alike if one cannot have a path that it asked for by name. */
    private void require(PathChoice choice, String setting, IntPredicate concerned) {
        for (int step = 0; step < size; step++) {
            int asker = (rank + step) % size;
            for (int peer = 0; peer < size && choice.isRequiredBy(asker); peer++) {
                if (peer != asker && concerned.test(peer) && !choice.joins(asker, peer)) {
                    throw new CommException(setting + " was asked for, but rank " + asker + " cannot use it with rank "
                            + peer + ": " + choice.whyNot(rank, asker, peer));
                }
            }
        }
    }

    private void logFallback(
            PathChoice choice, List<Integer> neighbours, IntPredicate concerned, String path, String instead) {
        for (int peer : neighbours) {
            if (peer != rank && concerned.test(peer) && !choice.joins(rank, peer)) {
                LOG.warn(
                        "rank {} uses {} and not {} with rank {}: {}",
                        rank,
                        instead,
                        path,
                        peer,
                        choice.whyNot(rank, rank, peer));
                return;
            }
        }
    }
}
