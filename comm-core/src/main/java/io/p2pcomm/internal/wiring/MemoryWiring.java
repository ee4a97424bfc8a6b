package io.p2pcomm.internal.wiring;

import io.p2pcomm.internal.bootstrap.config.Settings;
import io.p2pcomm.internal.engine.Engine;
import io.p2pcomm.internal.engine.fault.Witnesses;
import io.p2pcomm.internal.engine.group.Tuning;
import io.p2pcomm.internal.engine.progress.RankLock;
import io.p2pcomm.internal.launcher.LaunchedRank;
import io.p2pcomm.internal.memory.NativeLoops;
import io.p2pcomm.internal.message.Route;
import io.p2pcomm.internal.message.staging.Devices;
import io.p2pcomm.internal.transport.Link;
import io.p2pcomm.internal.transport.local.Doorbell;
import io.p2pcomm.internal.transport.local.MemoryLink;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.concurrent.ThreadLocalRandom;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/** Connects ranks that are threads of this JVM by in-memory links. */
final class MemoryWiring {
    private final Settings settings;
    private final List<Doorbell> doorbells;
    private final Link[][] links;
    private final long jobId = ThreadLocalRandom.current().nextLong();

    MemoryWiring(int ranks, Settings settings) {
        this.settings = settings;
        this.doorbells = Stream.generate(Doorbell::new).limit(ranks).toList();
        this.links = new Link[ranks][ranks];
        for (int rank = 0; rank < ranks; rank++) {
            links[rank][rank] = MemoryLink.loopback();
            for (int lower = 0; lower < rank; lower++) {
                List<Link> ends = MemoryLink.pair(doorbells.get(lower), doorbells.get(rank));
                links[lower][rank] = ends.get(0);
                links[rank][lower] = ends.get(1);
            }
        }
    }

    Membership.Joined join(int rank) {
        Runnable release = () -> Arrays.stream(links[rank]).forEach(Link::close);
        NativeLoops loops;
        Devices devices;
        try {
            loops = Wiring.loops(settings);
            devices = Gpus.open(settings, rank, null, doorbells.get(rank)::wakeup);
        } catch (RuntimeException e) {
            release.run();
            throw e;
        }
        String whyNotIpc = IpcProbe.whyNotTried(devices, settings.cuda());
        List<Route> routes = Arrays.stream(links[rank])
                .map(link -> new Route(link, link, whyNotIpc))
                .toList();
        int size = links.length;
        boolean crowded = size > Runtime.getRuntime().availableProcessors();
        Tuning tuning = Wiring.tuning(
                settings, settings.peerTimeout(), Collections.nCopies(size, 0), crowded, crowded, size > 1, jobId);
        Membership.Placement place = new Membership.Placement(
                rank,
                IntStream.range(0, size).boxed().toList(),
                Collections.nCopies(size, 0),
                false,
                Collections.nCopies(size, "the ranks are connected in memory"),
                loops,
                Collections.nCopies(size, LaunchedRank.NONE));
        RankLock lock = new RankLock();
        lock.lock();
        try {
            Engine.Connections parts = new Engine.Connections(
                    rank, lock, doorbells.get(rank), routes, null, loops, devices, Witnesses.IN_MEMORY, release);
            return new Membership.Joined(Engine.start(parts, tuning), place);
        } finally {
            lock.unlock();
        }
    }
}
