package io.p2pcomm.internal.engine;

import io.p2pcomm.CommException;
import io.p2pcomm.Request;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * What stands behind one communicator: some ranks of the job, and a context that keeps their traffic apart from every
 * other group's. A group fails as a whole and for good, and tells its members why. The public methods take the rank's
 * lock; the others need it.
 */
public final class Group {
    private static final Logger LOG = LoggerFactory.getLogger(Group.class);

    final Engine engine;
    final long context;
    final Roster roster;
    final Collectives collectives;
    final Messages messages;
    final Watchdog watchdog;
    final Agreement agreement;

    /** The group whose shutdown or abort includes this one's. */
    final @Nullable Group parent;

    final List<Group> children = new ArrayList<>(0);

    /** Whether it serves its parent's fences over a subset, and so shares its parent's failure. */
    final boolean auxiliary;

    @Nullable
    Failure failure;

    volatile boolean failureThrown;

    /** What it was shrunk to. */
    @Nullable
    Group successor;

    boolean aborted;
    boolean shrunk;
    boolean closing;
    boolean closed;

    /** Whether the engine has it among the groups to advance. */
    boolean listed;

    private final Members members;
    private Collective spare = new Collective();
    private String stateAtFailure = "";

    Group(Engine engine, long context, Members members, @Nullable Group parent, boolean auxiliary) {
        this.engine = engine;
        this.context = context;
        this.members = members;
        this.parent = parent;
        this.auxiliary = auxiliary;
        this.roster = new Roster(this);
        this.collectives = new Collectives(this, engine, context);
        this.messages = new Messages(this, engine, context);
        this.watchdog = new Watchdog(this, engine);
        this.agreement = new Agreement(this, engine);
    }

    public Engine engine() {
        return engine;
    }

    public Members members() {
        return members;
    }

    /** Returns a call for this thread to fill in and {@link #run}. Needs no lock: at worst, a race makes a new one. */
    public Collective blockingCall() {
        Collective call = spare;
        if (call.creator != Thread.currentThread()) {
            call = new Collective();
            spare = call;
        }
        return call;
    }

    /** Does an operation on this thread. */
    public void run(Transaction op) {
        op.markProducers();
        Driver driver = engine.driver;
        driver.enter();
        try {
            issue(op, true);
            if (!op.done && driver.await(op, Deadlines.NEVER) == Driver.Outcome.INTERRUPTED) {
                onInterrupt(op);
            }
            if (op.failure != null) {
                throw exceptionFor(op.failure, op.title());
            }
        } finally {
            driver.leave();
        }
    }

    /** Starts an operation. The result is worked out once it has succeeded, on a thread of the caller's. */
    public <T extends @Nullable Object> Request<T> start(Transaction op, Supplier<T> result) {
        op.markProducers();
        engine.driver.enter();
        try {
            issue(op, false);
            if (!op.done) {
                engine.turn();
            }
            return new AsyncRequest<>(this, op, result);
        } finally {
            engine.driver.leave();
        }
    }

    public void abort() {
        engine.locked(() -> abort("abort() was called", null));
    }

    public String diagnostics() {
        return engine.locked(() -> failure == null ? Diagnostics.describe(this) : stateAtFailure);
    }

    private void issue(Transaction op, boolean blocking) {
        try {
            if (failure != null || closing) {
                requireUsable();
            }
            if (op.onDevice && !engine.devices.isPresent()) {
                throw new IllegalArgumentException(
                        "a buffer is on a GPU, but this rank is in CPU-only mode: " + engine.devices.description());
            }
            op.reset(engine.guard, engine.devices, blocking);
        } catch (RuntimeException | Error refused) {
            op.abandonProducers();
            throw refused;
        }
        engine.onIssued(this, op);
        switch (op) {
            case Collective call -> collectives.issue(call);
            case Message message -> messages.issue(message);
        }
        advance();
    }

    void requireUsable() {
        requireOpen();
        if (failure != null) {
            throw exceptionFor(failure, "");
        }
    }

    void requireOpen() {
        if (closing) {
            throw new IllegalStateException("the communicator has been shut down");
        }
    }

    /** Only a receive that has not matched can be taken back; anything else leaves the peers in the middle of it. */
    private void onInterrupt(Transaction op) {
        String reason = "its thread was interrupted in " + op.title();
        if (op instanceof Message message && message.isUnmatchedReceive()) {
            messages.cancel(message, new Failure(Failure.Kind.ABORTED, engine.rank, reason));
        } else {
            (auxiliary && parent != null ? parent : this).abort(reason, null);
        }
    }

    CommException exceptionFor(Failure why, String during) {
        if (why.equals(failure)) {
            failureThrown = true;
        }
        return why.toException(members, during);
    }

    int advance() {
        try {
            return collectives.advance() + messages.advance();
        } catch (RuntimeException | Error thrown) {
            abort(thrown);
            return 1;
        }
    }

    boolean isIdle() {
        return collectives.current() == null && messages.pending().isEmpty();
    }

    void end(Transaction op, @Nullable Failure outcome) {
        engine.onEnded(this, op, outcome);
        if (op instanceof Collective call) {
            call.clear(outcome != null);
        }
        op.finish(outcome);
    }

    void tick(long now) {
        if (failure == null && !closed) {
            collectives.tick();
            messages.tick(now);
            watchdog.tick(now);
        }
    }

    /** Ends every operation, present and future, and tells the members. Only the first failure counts. */
    void fail(Failure why) {
        if (failure != null || closed) {
            return;
        }
        failure = why;
        stateAtFailure = Diagnostics.describe(this);
        if (why.kind() == Failure.Kind.SHRINKING
                || (why.kind() == Failure.Kind.ABORTED && why.culprit() == engine.rank)) {
            LOG.debug("{}", stateAtFailure);
        } else {
            LOG.warn("{}", stateAtFailure);
        }
        // First, so that whatever this rank does next, the others blame the culprit and not it.
        tellAll(Notice.failed(context, why));
        try {
            collectives.failAll(why);
        } finally {
            messages.failAll(why);
        }
        List.copyOf(children).stream().filter(child -> child.auxiliary).forEach(child -> child.fail(why));
    }

    /** Fails the group once the link that is calling has finished its work. */
    void failLater(Failure why) {
        engine.verdicts.add(() -> fail(why));
    }

    void abort(Throwable thrown) {
        abort(thrown instanceof CommException ? String.valueOf(thrown.getMessage()) : thrown.toString(), thrown);
    }

    /** Fails the group, and takes this rank out of whatever the others shrink it to. */
    void abort(String reason, @Nullable Throwable cause) {
        if (aborted || closed) {
            return;
        }
        aborted = true;
        fail(new Failure(Failure.Kind.ABORTED, engine.rank, reason, cause));
        tellAll(Notice.of(Notice.Kind.ABORTED, context, 0, reason));
        List.copyOf(children).forEach(child -> child.abort(reason, cause));
    }

    /** Stops all use of memory that is about to be freed. */
    void onScopeClosed(MemorySegment.Scope scope) {
        Transaction user = collectives.userOf(scope);
        if (user == null) {
            user = messages.cancelUsersOf(
                    scope, new Failure(Failure.Kind.ABORTED, engine.rank, "its buffer was closed"));
        }
        if (user != null) {
            abort("a buffer was closed while " + user.title() + " was using it", null);
        }
    }

    void tell(int rank, Notice notice) {
        if (rank != members.rank()) {
            notice.sendTo(engine.messenger.peer(members.jobRank(rank)));
        }
    }

    void tellAll(Notice notice) {
        for (int rank = 0; rank < members.size(); rank++) {
            tell(rank, notice);
        }
    }
}
