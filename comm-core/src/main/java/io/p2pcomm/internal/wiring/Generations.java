package io.p2pcomm.internal.wiring;

import io.p2pcomm.CommException;
import io.p2pcomm.CommTimeoutException;
import io.p2pcomm.DataType;
import io.p2pcomm.internal.bootstrap.Job;
import io.p2pcomm.internal.bootstrap.config.Settings;
import io.p2pcomm.internal.bootstrap.mesh.RendezvousRoute;
import io.p2pcomm.internal.bootstrap.rendezvous.NewcomerWatch;
import io.p2pcomm.internal.engine.Communicator;
import io.p2pcomm.internal.engine.call.Collective;
import io.p2pcomm.internal.engine.call.Members;
import io.p2pcomm.internal.engine.call.Verb;
import io.p2pcomm.internal.engine.progress.Deadlines;
import io.p2pcomm.internal.launcher.LauncherMessage;
import io.p2pcomm.internal.launcher.LauncherMessage.Subject;
import io.p2pcomm.internal.launcher.OwnLauncher;
import io.p2pcomm.internal.schedule.Operation;
import io.p2pcomm.internal.schedule.Shape;
import java.time.Duration;
import java.util.List;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.locks.LockSupport;
import java.util.function.BooleanSupplier;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * What lasts of a rank while its job shrinks and grows: how it joined, and its watch on the rendezvous. Each growth is a new
 * engine, so that none has to change its number of peers. Thread-safe.
 */
public final class Generations {
    private static final Logger LOG = LoggerFactory.getLogger(Generations.class);

    /** A newcomer that could not be taken in waits before it asks again, twice as long each time, as each try costs the job. */
    private static final long FIRST_PAUSE_NANOS = 250_000_000;

    private static final long LOOK_NANOS = 20_000_000;

    /**
     * This process's jobs that came from its environment and are looking for newcomers. A second communicator from the same
     * environment has the same identity, so its ranks would be taken for newcomers to the first.
     */
    private static final Set<Generations> GROWING_FROM_ENVIRONMENT = ConcurrentHashMap.newKeySet();

    private final Job job;
    private final Settings settings;

    /** For a split, the generations of its job. */
    private final @Nullable Generations whole;

    private volatile boolean joinedLate;
    private int openCommunicators;

    /** After an admission has failed, newcomers come one by one, so that one which cannot join keeps no other out. */
    private boolean admitsSingly;

    private @Nullable NewcomerWatch watch;

    Generations(Job job, Settings settings) {
        this(job, settings, null);
    }

    private Generations(Job job, Settings settings, @Nullable Generations whole) {
        this.job = job;
        this.settings = settings;
        this.whole = whole;
    }

    Generations ofSplit() {
        return whole == null ? new Generations(job, settings, this) : this;
    }

    public boolean joinedLate() {
        return whole == null ? joinedLate : whole.joinedLate();
    }

    /** A newcomer whose admission comes to nothing goes back to waiting, for what is left of the init timeout. */
    Membership.Joined joinFirst(BooleanSupplier givenUp) {
        OwnLauncher launcher = OwnLauncher.get();
        long deadline = Deadlines.after(settings.initTimeout());
        CommException lastTry = null;
        for (long pause = FIRST_PAUSE_NANOS;
                ;
                pause = Math.min(2 * pause, settings.initTimeout().toNanos())) {
            Settings left = lastTry == null
                    ? settings
                    : settings.withInitTimeout(Duration.ofNanos(Math.max(1, Deadlines.nanosLeft(deadline))));
            requireNoMemberHere();
            try {
                Membership.Joined joined = new Wiring(left).join(job, givenUp);
                if (job.wasAdmitted()) {
                    awaitDecision(joined.group());
                    joinedLate = true;
                }
                LOG.debug(
                        "joined as rank {} of {}",
                        joined.group().members().rank(),
                        joined.group().members().size());
                launcher.tell(LauncherMessage.of(
                        Subject.JOINED, settings.peerTimeout().toMillis()));
                return joined;
            } catch (CommException e) {
                lastTry = job.wasAdmitted() ? e : lastTry;
                if (lastTry != null && Deadlines.nanosLeft(deadline) <= 0) {
                    throw new CommTimeoutException("the running job did not take this process in within "
                            + Deadlines.format(settings.initTimeout()) + "; its last try failed: "
                            + lastTry.getMessage());
                }
                if (!job.wasAdmitted() || !pause(Math.min(pause, Deadlines.nanosLeft(deadline) / 2), givenUp)) {
                    throw e;
                }
                LOG.warn("the job could not take this rank in, which waits for its next try: {}", e.getMessage());
            }
        }
    }

    private void requireNoMemberHere() {
        if (job.isFromEnvironment()
                && GROWING_FROM_ENVIRONMENT.stream()
                        .anyMatch(other -> other.settings
                                .join()
                                .jobId()
                                .equals(settings.join().jobId()))) {
            throw new IllegalStateException(
                    "this process is in that job already, and has called grow(), which would take"
                            + " it in a second time; use split() for a second communicator, or close the first");
        }
    }

    /** Returns whether the caller still wants to join. */
    private static boolean pause(long nanos, BooleanSupplier givenUp) {
        long end = System.nanoTime() + nanos;
        while (!givenUp.getAsBoolean() && !Thread.currentThread().isInterrupted()) {
            if (Deadlines.nanosLeft(end) <= 0) {
                return true;
            }
            LockSupport.parkNanos(LOOK_NANOS);
        }
        return false;
    }

    /** The members come to the first barrier before they decide, and to the second only if the job has grown. */
    private void awaitDecision(Communicator group) {
        boolean grown = false;
        try {
            requireNoMemberHere();
            group.run(barrier());
            group.run(barrier());
            grown = true;
        } finally {
            if (!grown) {
                discard(group);
            }
        }
    }

    private static void discard(Communicator group) {
        group.abort();
        try {
            group.shutDown();
        } catch (CommException _) {
            // The reason has been told already.
        }
    }

    public static Collective barrier() {
        return new Collective()
                .sign(Verb.GROW, Operation.BARRIER, DataType.INT8, 0, Shape.NO_ROOT)
                .phase(Operation.BARRIER, DataType.INT8, 0, Shape.NO_ROOT, null, null);
    }

    /** Returns false if there is no job, and throws if there is one that cannot grow. */
    public boolean canGrow() {
        if (whole != null) {
            throw new IllegalStateException("a split cannot grow; call grow() on the job's own communicator");
        }
        return switch (job.growth(settings)) {
            case POSSIBLE -> true;
            case NO_JOB -> false;
            case NO_RENDEZVOUS ->
                throw new IllegalStateException(
                        "this job cannot grow, as newcomers have nowhere to wait; it has to join at an address or in a folder");
            case NO_IDENTITY ->
                throw new IllegalStateException("this job cannot grow, as nothing tells its newcomers from another"
                        + " job's ranks; set P2PCOMM_JOB_ID to a name of its own, for its ranks and its newcomers");
        };
    }

    /**
     * Returns the addresses of those who are waiting; none on most ranks. The first member on each host watches, as it may
     * have to host the rendezvous, and so does the one to which its address may be forwarded.
     */
    public synchronized List<String> newcomers(Membership member) {
        if (job.isFromEnvironment() && openCommunicators > 0) {
            GROWING_FROM_ENVIRONMENT.add(this);
        }
        if (watch == null && openCommunicators > 0 && (job.startedAs() == 0 || isFirstOnHost(member))) {
            watch = job.watch(settings);
        }
        List<String> waiting = watch == null ? List.of() : watch.waiting();
        return admitsSingly && waiting.size() > 1 ? waiting.subList(0, 1) : waiting;
    }

    public synchronized void onAdmission(boolean succeeded) {
        admitsSingly = !succeeded;
    }

    private static boolean isFirstOnHost(Membership member) {
        Members members = member.group().members();
        for (int neighbour : member.place().neighbours()) {
            int rank = members.rankOf(neighbour);
            if (rank >= 0 && rank < members.rank()) {
                return false;
            }
        }
        return true;
    }

    /** Calls in the {@link #newcomers} that are in the table. */
    public synchronized void admit(List<String> table) {
        if (watch != null) {
            watch.admit(table);
        }
    }

    public Duration admissionTimeout() {
        return settings.admissionTimeout();
    }

    /**
     * Connects a member with the others and the newcomers, and starts their engine.
     *
     * @param exchange takes this member's address, and returns the table of all
     */
    public Membership joinNext(Membership member, int size, Function<String, List<String>> exchange) {
        Job next = job.grownTo(member.rank(), size, member.place().localRank(), route(), exchange);
        Communicator old = member.group();
        return Membership.of(new Wiring(settings.withInitTimeout(admissionTimeout())).join(next, old::hasFailed), this);
    }

    /** A rank that began as a world of one has been to the rendezvous only to watch. */
    private synchronized RendezvousRoute route() {
        return job.worldSize() == 1 && watch != null ? watch.route() : job.route();
    }

    synchronized void hold() {
        openCommunicators++;
    }

    synchronized void release() {
        if (--openCommunicators > 0) {
            return;
        }
        GROWING_FROM_ENVIRONMENT.remove(this);
        if (watch != null) {
            watch.close();
            watch = null;
        }
    }
}
