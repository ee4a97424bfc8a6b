package io.p2pcomm.internal.engine;

import io.p2pcomm.internal.collective.Planner;
import io.p2pcomm.internal.message.Messenger;
import io.p2pcomm.internal.message.Peer;
import io.p2pcomm.internal.message.Route;
import io.p2pcomm.internal.message.staging.Devices;
import io.p2pcomm.internal.reduce.HostReducer;
import io.p2pcomm.internal.schedule.Topology;
import io.p2pcomm.internal.transport.Link;
import io.p2pcomm.internal.transport.Poller;
import io.p2pcomm.internal.transport.shm.Hub;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.function.BooleanSupplier;
import java.util.function.Function;
import java.util.function.Supplier;
import java.util.stream.IntStream;
import jdk.jfr.FlightRecorder;
import org.jspecify.annotations.Nullable;

/** One rank of a job: its parts, and the turn that advances them all. Every group of the rank shares it. */
public final class Engine {
    private static final long ROOT_CONTEXT = 0;
    private static final int MAX_DRAIN_TURNS = 64;
    private static final int MAX_TICK_POLLS = 256;

    final int rank;
    final int size;
    final Tuning tuning;
    final boolean forcesAlgorithms;
    final Poller poller;
    final @Nullable Hub hub;
    final Devices devices;
    final HostReducer reducer = new HostReducer();
    final Signatures signatures = new Signatures();
    final ScratchPool scratch;
    final Verdicts verdicts;
    final Messenger messenger;
    final Liveness liveness;
    final Groups groups;
    final ArenaGuard guard;
    final Driver driver;
    final Ending ending;

    /** Completes callers' futures. A callback may block on the communicator, so each gets a thread if it needs one. */
    final ExecutorService callbacks;

    private final List<Group> busy = new ArrayList<>();
    private final List<Condition> conditions = new ArrayList<>();
    private int outstanding;
    private int outstandingOnDevice;
    private long nextContent = Link.UNIQUE + 1;

    /** What the rank has connected to its peers with; {@code release} frees what stands behind the routes. */
    public record Parts(
            int rank,
            RankLock lock,
            Poller poller,
            List<Route> routes,
            @Nullable Hub hub,
            Devices devices,
            Runnable release) {}

    @SuppressWarnings("NullAway") // Each part only keeps the reference until the engine starts.
    private Engine(Parts parts, Tuning tuning) {
        this.rank = parts.rank;
        this.size = parts.routes.size();
        this.tuning = tuning;
        this.forcesAlgorithms = !tuning.forced().isEmpty();
        this.poller = parts.poller;
        this.hub = parts.hub;
        this.devices = parts.devices;
        this.scratch = new ScratchPool(devices);
        this.verdicts = new Verdicts(this);
        this.messenger = new Messenger(parts.routes, tuning.crowdedHere(), devices, verdicts);
        this.liveness = new Liveness(this);
        this.groups = new Groups(this);
        this.guard = new ArenaGuard(this);
        this.driver = new Driver(this, parts.lock);
        this.ending = new Ending(this, parts.release);
        this.callbacks = Executors.newCachedThreadPool(
                Thread.ofPlatform().name("p2pcomm-callback-" + rank).daemon().factory());
    }

    /** Starts a rank, and returns the group of the whole job. Needs the lock. */
    public static Group start(Parts parts, Tuning tuning) {
        Engine engine = new Engine(parts, tuning);
        Members everyone = new Members(IntStream.range(0, engine.size).toArray(), engine.size, engine.rank);
        Group world = engine.groups.create(ROOT_CONTEXT, everyone, null, false);
        if (engine.devices.isPresent()) {
            engine.devices.queue().keepAliveBy(() -> engine.liveness.keepAlive(System.nanoTime()));
        }
        engine.messenger.open();
        engine.ending.watchForExit();
        engine.driver.start();
        return world;
    }

    public Devices devices() {
        return devices;
    }

    /** Reads facts about a rank of the job under the lock. */
    public <T> T inspect(int jobRank, Function<Peer, T> facts) {
        return locked(() -> facts.apply(messenger.peer(jobRank)));
    }

    <T> T locked(Supplier<T> action) {
        driver.enter();
        try {
            return action.get();
        } finally {
            driver.leave();
        }
    }

    void locked(Runnable action) {
        driver.enter();
        try {
            action.run();
        } finally {
            driver.leave();
        }
    }

    Planner plannerFor(Members members) {
        List<Integer> hosts = new ArrayList<>();
        for (int member = 0; member < members.size(); member++) {
            hosts.add(tuning.hosts().get(members.jobRank(member)));
        }
        return new Planner(new Topology(members.rank(), List.copyOf(hosts), tuning.crowdedAnywhere()), tuning.forced());
    }

    /** Returns the first of so many unused numbers for {@link Link#write}'s content. */
    long reserveContents(int count) {
        nextContent += count;
        return nextContent - count;
    }

    void onIssued(Group group, Transaction op) {
        outstanding++;
        outstandingOnDevice += op.onDevice ? 1 : 0;
        if (!group.listed) {
            group.listed = true;
            busy.add(group);
        }
        // Loading the event's class starts the recorder's machinery, which a job that records nothing should not pay
        // for.
        if (FlightRecorder.isInitialized()) {
            op.event = OperationEvent.beginIfEnabled();
        }
    }

    void onEnded(Group group, Transaction op, @Nullable Failure outcome) {
        outstanding--;
        if (op.onDevice) {
            outstandingOnDevice--;
            op.abandonProducers();
        }
        if (op.event != null) {
            op.event.finish(group, op, outcome);
        }
    }

    /** Advances everything a little, without waiting, and returns how much was done. */
    int turn() {
        int work = 0;
        try {
            work += messenger.progress() + devices.progress();
            if (work == 0 && messenger.awaitsSockets()) {
                work += poller.poll(0);
            }
        } catch (RuntimeException | Error fault) {
            verdicts.onFault(fault);
        }
        work += advanceGroups();
        if (verdicts.any()) {
            try {
                verdicts.deliver();
            } catch (RuntimeException | Error fault) {
                verdicts.onFault(fault);
            }
            work++;
        }
        return conditions.isEmpty() ? work : work + testConditions();
    }

    private int advanceGroups() {
        int work = 0;
        for (int i = 0; i < busy.size(); i++) {
            work += busy.get(i).advance();
        }
        return work;
    }

    /** Reads the links that nothing is expected from too. */
    int sweep() {
        return messenger.sweep();
    }

    /** Uses up all that has come, short of the sockets, so that a verdict fails nothing that could have finished. */
    void drainLinks() {
        messenger.sweep();
        try {
            for (int turn = 0; turn < MAX_DRAIN_TURNS && messenger.progress() + advanceGroups() > 0; turn++) {}
        } catch (RuntimeException | Error fault) {
            verdicts.onFault(fault);
        }
    }

    /** The slow duties: sockets that are quiet as a rule, heartbeats and timeouts. */
    void tick() {
        // A poll reads little from a socket, and a peer may have sent its whole credit to a rank that is busy
        // elsewhere.
        for (int polls = 0; polls < MAX_TICK_POLLS && poller.poll(0) > 0; polls++) {}
        sweep();
        turn();
        long now = System.nanoTime();
        liveness.tick(now);
        groups.tick(now);
        busy.removeIf(group -> {
            group.listed = !group.isIdle();
            return !group.listed;
        });
        turn();
    }

    /** What has to be done before the lock is let go. */
    void wrapUp() {
        if (!conditions.isEmpty()) {
            testConditions();
        }
        messenger.wakePeers();
    }

    /** Whether somebody has to keep driving. */
    boolean hasWork() {
        return outstanding > 0 || !conditions.isEmpty() || verdicts.any() || messenger.hasOutput() || devices.hasWork();
    }

    boolean hasOperations() {
        return outstanding > 0;
    }

    boolean waitsForDevice() {
        return outstandingOnDevice > 0 || devices.hasWork();
    }

    void announceSleep(boolean sleeping) {
        if (hub != null) {
            hub.sleeping(sleeping);
        }
    }

    /** Waits until something is true. Needs the lock, which it may let go meanwhile. */
    Driver.Outcome awaitCondition(BooleanSupplier holds, long deadline) {
        if (holds.getAsBoolean()) {
            return Driver.Outcome.DONE;
        }
        Condition condition = new Condition(holds);
        conditions.add(condition);
        try {
            return driver.await(condition, deadline);
        } finally {
            conditions.remove(condition);
        }
    }

    int testConditions() {
        int met = 0;
        for (int i = conditions.size() - 1; i >= 0; i--) {
            if (conditions.get(i).holds.getAsBoolean()) {
                conditions.remove(i).finish(null);
                met++;
            }
        }
        return met;
    }

    /** Ends the waits of other threads, as the engine is about to stop. */
    void releaseConditions() {
        conditions.forEach(condition -> condition.finish(null));
        conditions.clear();
    }
}
