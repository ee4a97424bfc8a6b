package io.p2pcomm.internal.wiring;

import io.p2pcomm.CommException;
import io.p2pcomm.CommOptions.Cuda;
import io.p2pcomm.CommOptions.Native;
import io.p2pcomm.CommOptions.Transport;
import io.p2pcomm.internal.bootstrap.Job;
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
import io.p2pcomm.internal.transport.local.MemoryLink;
import io.p2pcomm.internal.transport.shm.Hub;
import io.p2pcomm.internal.transport.shm.ShmLink;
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
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** One attempt to join: connects the mesh, agrees with each peer on the best paths to it, and starts the engine. */
final class Wiring {
    private static final Logger LOG = LoggerFactory.getLogger(Wiring.class);

    private final Job job;
    private final Settings settings;
    private final RankLock lock = new RankLock();
    private final ShmProbe shm = new ShmProbe();
    private @Nullable Devices devices;
    private @Nullable Slabs slabs;

    /** These two are known once the mesh is, as a newcomer is told them. */
    private int rank;

    private int size;

    Wiring(Job job, Settings settings) {
        this.job = job;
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
        return Boolean.getBoolean(Membership.UNOBSERVED_PROPERTY)
                ? Observation.NONE
                : new Observation(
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

    Membership.Joined join(BooleanSupplier givenUp) {
        try {
            return connect(givenUp);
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

    private Membership.Joined connect(BooleanSupplier givenUp) {
        lock.lock();
        try {
            SocketPoller network = new SocketPoller(settings.portable(), lock::isHeldBy);
            Runnable release = () -> {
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
                return negotiate(mesh, network, slabs, release);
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

    private Membership.Joined negotiate(Mesh mesh, SocketPoller network, Slabs slabs, Runnable release) {
        NativeLoops loops = loops(settings);
        Census census = Census.take(mesh, job, settings);
        List<Integer> neighbours = census.neighbours(rank);
        int localRank = census.localRank(rank);

        PathChoice shared = new PathChoice(
                mesh, shm.run(mesh, rank, neighbours, settings, loops), settings.transport() == Transport.SHM);
        require(shared, "P2PCOMM_TRANSPORT=shm", _ -> true);
        if (settings.transport() == Transport.AUTO && !settings.portable()) {
            logFallback(shared, neighbours, _ -> true, "shared memory", "TCP");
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
        mesh.finish();
        network.abortWhen(() -> false);

        List<Route> routes = new ArrayList<>();
        for (int peer = 0; peer < size; peer++) {
            Link control = peer == rank ? MemoryLink.loopback() : new TcpLink(mesh.connection(peer), slabs);
            ShmLink fast = shared.joins(rank, peer) ? shm.link(peer) : null;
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
                census.origins());
        return new Membership.Joined(
                Engine.start(new Engine.Connections(rank, lock, network, routes, hub, loops, opened, release), tuning),
                place);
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
