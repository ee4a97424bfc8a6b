package io.p2pcomm.internal.engine;

import io.p2pcomm.CommException;
import io.p2pcomm.DataType;
import io.p2pcomm.Device;
import io.p2pcomm.Received;
import io.p2pcomm.ReduceOp;
import io.p2pcomm.Request;
import io.p2pcomm.internal.engine.call.Collective;
import io.p2pcomm.internal.engine.call.Failure;
import io.p2pcomm.internal.engine.call.GroupCall;
import io.p2pcomm.internal.engine.call.Issuer;
import io.p2pcomm.internal.engine.call.Members;
import io.p2pcomm.internal.engine.call.Message;
import io.p2pcomm.internal.engine.call.Tally;
import io.p2pcomm.internal.engine.call.Verb;
import io.p2pcomm.internal.engine.group.Group;
import io.p2pcomm.internal.engine.group.ShortMessages;
import io.p2pcomm.internal.engine.local.ShortCollectives;
import io.p2pcomm.internal.engine.progress.Deadlines;
import io.p2pcomm.internal.engine.progress.ProgressLoop;
import io.p2pcomm.internal.engine.progress.RankLock;
import io.p2pcomm.internal.engine.progress.WaitOutcome;
import io.p2pcomm.internal.memory.Buffer;
import io.p2pcomm.internal.memory.DeviceMemory;
import io.p2pcomm.internal.memory.Memory;
import io.p2pcomm.internal.message.Peer;
import io.p2pcomm.internal.message.Send;
import io.p2pcomm.internal.message.Shortcut;
import io.p2pcomm.internal.message.staging.Devices;
import io.p2pcomm.internal.reduce.BuiltInOp;
import io.p2pcomm.internal.reduce.CustomOp;
import io.p2pcomm.internal.schedule.Operation;
import java.time.Duration;
import java.util.BitSet;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.CompletableFuture;
import java.util.function.Function;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * A group as the public API uses it. It takes a caller's thread into the engine with a call, and out again. Whatever is
 * thrown on the way, either the call has had no effect, or the rank is aborted and the call has ended. Any thread may
 * call, and these methods take the rank's lock where they need it.
 */
public final class Communicator implements Issuer<@Nullable Void> {
    private final Engine engine;
    private final Group group;
    private final ProgressLoop loop;
    private final RankLock lock;
    private final ArenaGuard guard;
    private Collective spare = new Collective();

    Communicator(Engine engine, Group group) {
        this.engine = engine;
        this.group = group;
        this.loop = engine.loop;
        this.lock = engine.lock;
        this.guard = engine.guard;
    }

    Communicator communicatorOf(Group other) {
        return new Communicator(engine, other);
    }

    Group group() {
        return group;
    }

    @Override
    public Members members() {
        return group.members();
    }

    /** Each thread fills in the same call again. Needs no lock: at worst, a race makes a new one. */
    @Override
    public Collective blankCall() {
        // Checked here too, as an operator would otherwise fill in the very call that it is running for.
        loop.refuseReentry();
        return spareCall();
    }

    private Collective spareCall() {
        Collective call = spare;
        if (!call.belongsToThisThread()) {
            call = new Collective();
            spare = call;
        }
        return call;
    }

    @Override
    public @Nullable Void issue(Collective call) {
        run(call);
        return null;
    }

    @Override
    public @Nullable Void issue(
            Verb verb,
            Operation operation,
            long count,
            long[] counts,
            int root,
            @Nullable Buffer send,
            @Nullable Buffer recv,
            @Nullable ReduceOp op,
            boolean inPlace) {
        Memory result = recv == null ? Memory.EMPTY : recv.memory();
        Memory input = send == null ? result : send.memory();
        if (input.isDevice() || result.isDevice() || op instanceof CustomOp) {
            return issue(blankCall().fill(verb, operation, count, counts, root, send, recv, op, inPlace));
        }
        boolean ended = false;
        loop.enterFromOutside();
        try {
            group.requireUsable();
            guard.watch(send, true);
            guard.watch(recv, true);
            Collective call;
            try {
                ShortCollectives shortCalls = group.shortCollectives();
                if (shortCalls != null
                        && shortCalls.run(
                                verb,
                                operation,
                                Collective.typeOf(send, recv),
                                count,
                                counts,
                                root,
                                input,
                                result,
                                (BuiltInOp) op,
                                inPlace)) {
                    ended = true;
                    return null;
                }
                call = spareCall().fill(verb, operation, count, counts, root, send, recv, op, inPlace);
                call.markProducers();
                call.reset(true);
            } catch (RuntimeException | Error thrown) {
                throw abortFor(thrown, verb.label());
            }
            finish(call);
            return null;
        } finally {
            try {
                loop.leave(!ended);
            } catch (StackOverflowError overflow) {
                lock.stranded = overflow;
            }
        }
    }

    /** Does a call on this thread. */
    public void run(GroupCall call) {
        enter(call, true);
        try {
            finish(call);
        } finally {
            try {
                loop.leave();
            } catch (StackOverflowError overflow) {
                lock.stranded = overflow;
            }
        }
    }

    /** Takes a blocking call that has been admitted to its end. */
    private void finish(GroupCall call) {
        try {
            if (call instanceof Collective collective && group.runAtOnce(collective)) {
                return;
            }
            group.issue(call);
            await(call);
        } catch (RuntimeException | Error thrown) {
            contain(call, thrown);
        }
        throwIfFailed(call);
    }

    /** Does a call on this thread, and works out its result. */
    public <T extends @Nullable Object> T run(GroupCall call, Supplier<T> result) {
        run(call);
        return resultOf(result);
    }

    /** Does a send and a receive on this thread, both at once. It returns when both have ended. */
    public void exchange(Message send, Message receive) {
        loop.refuseReentry();
        try {
            receive.markProducers();
            enter(send, true);
        } catch (RuntimeException | Error refused) {
            receive.abandonProducers();
            throw refused;
        }
        try {
            admitBeside(send, receive);
            try {
                group.issueBoth(receive, send);
                await(send);
                if (send.failure() != null) {
                    group.tryCancel(receive, "its send failed");
                }
                await(receive);
            } catch (RuntimeException | Error thrown) {
                contain(send, thrown);
            }
            throwIfFailed(send);
            throwIfFailed(receive);
        } finally {
            try {
                loop.leave();
            } catch (StackOverflowError overflow) {
                lock.stranded = overflow;
            }
        }
    }

    /** Starts a call. The result is worked out once it has succeeded, on a thread of the caller's. */
    public <T extends @Nullable Object> Request<T> start(GroupCall call, Supplier<T> result) {
        enter(call, false);
        try {
            Request<T> request = new AsyncRequest<>(group, call, call, result, loop, engine.callbacks);
            try {
                group.issue(call);
                if (!call.isDone()) {
                    engine.progress.turn();
                }
            } catch (RuntimeException | Error thrown) {
                contain(call, thrown);
            }
            return request;
        } finally {
            try {
                loop.leave();
            } catch (StackOverflowError overflow) {
                lock.stranded = overflow;
            }
        }
    }

    /** Starts a collective that is ordered on a CUDA stream. */
    public Request<@Nullable Void> startOn(long stream, Collective call) {
        return new StreamGate(engine, this).start(group, call, stream);
    }

    /** Sends a short message on the spot if nothing stands in its way, and returns whether it did. */
    public boolean sendAtOnce(Buffer buffer, int peer, long tag, boolean blocking) {
        if (!Shortcut.suits(buffer.memory())) {
            return false;
        }
        boolean sent = false;
        loop.enterFromOutside();
        try {
            group.requireUsable();
            guard.watch(buffer, blocking);
            try {
                sent = group.shortMessages().send(buffer, peer, tag);
                return sent;
            } catch (RuntimeException | Error thrown) {
                throw abortFor(thrown, Verb.SEND.label());
            }
        } finally {
            try {
                loop.leave(!sent);
            } catch (StackOverflowError overflow) {
                lock.stranded = overflow;
            }
        }
    }

    /** Receives a short message that has come or is about to; or returns null, having changed nothing. */
    public @Nullable Received receiveAtOnce(Buffer buffer, int peer, long tag) {
        if (!Shortcut.suits(buffer.memory())) {
            return null;
        }
        boolean settled = false;
        loop.enterFromOutside();
        try {
            group.requireUsable();
            guard.watch(buffer, true);
            try {
                ShortMessages messages = group.shortMessages();
                Received received = messages.receive(buffer, peer, tag);
                settled = received != null && !messages.owesFramesTo(peer);
                return received;
            } catch (RuntimeException | Error thrown) {
                throw abortFor(thrown, Verb.RECV.label());
            }
        } finally {
            try {
                loop.leave(!settled);
            } catch (StackOverflowError overflow) {
                lock.stranded = overflow;
            }
        }
    }

    /** Takes the lock and makes the call ready. If this throws, it has done neither. */
    private void enter(GroupCall call, boolean blocking) {
        loop.refuseReentry();
        boolean entered = false;
        try {
            call.markProducers();
            loop.enter();
            entered = true;
            group.requireUsable();
            admit(call, blocking);
        } catch (RuntimeException | Error refused) {
            try {
                call.abandonProducers();
            } finally {
                try {
                    if (entered) {
                        loop.leave();
                    }
                } catch (StackOverflowError overflow) {
                    lock.stranded = overflow;
                }
            }
            throw refused;
        }
    }

    private void admit(GroupCall call, boolean blocking) {
        if (call.isOnDevice()) {
            requireGpu();
            call.watchProducers(engine.devices.queue());
        }
        if (call instanceof Message message && message.transfer() instanceof Send send) {
            engine.messenger.peer(send.peer()).requireRoomForSend();
        }
        guard.watch(call, blocking);
        call.reset(blocking);
    }

    private void admitBeside(GroupCall admitted, GroupCall call) {
        try {
            admit(call, true);
        } catch (RuntimeException | Error refused) {
            admitted.abandonProducers();
            call.abandonProducers();
            throw refused;
        }
    }

    void requireGpu() {
        if (!engine.devices.isPresent()) {
            throw new IllegalArgumentException(
                    "a buffer is on a GPU, but this rank is in CPU-only mode: " + engine.devices.description());
        }
    }

    private void await(GroupCall call) {
        if (!call.isDone() && loop.await(call, Deadlines.NEVER) == WaitOutcome.INTERRUPTED) {
            group.onInterrupt(call);
        }
    }

    private void throwIfFailed(GroupCall call) {
        Failure failure = call.failure();
        if (failure != null) {
            throw group.exceptionFor(failure, call.title());
        }
    }

    /** The abort ends the call, unless the error came before the call was in its queue. */
    private void contain(GroupCall call, Throwable thrown) {
        // The stack may be too full for the abort, and the caller must not get back a buffer that members still read.
        if (loop.isInside()) {
            group.stopSlots();
        }
        loop.contain(thrown);
        if (!call.isDone()) {
            call.abandonProducers();
            throw group.exceptionFor(Objects.requireNonNull(group.failure()), call.title());
        }
    }

    private RuntimeException abortFor(Throwable thrown, String during) {
        loop.contain(thrown);
        return group.exceptionFor(Objects.requireNonNull(group.failure()), during);
    }

    /** Works out a finished call's result. If an error loses it, the caller is out of step with its peers. */
    private <T extends @Nullable Object> T resultOf(Supplier<T> result) {
        try {
            return result.get();
        } catch (Error lost) {
            loop.enter();
            try {
                loop.contain(lost);
            } finally {
                try {
                    loop.leave();
                } catch (StackOverflowError overflow) {
                    lock.stranded = overflow;
                }
            }
            throw lost;
        }
    }

    public Duration operationTimeout() {
        return Duration.ofNanos(group.operationTimeoutNanos());
    }

    public void setOperationTimeout(Duration timeout) {
        group.setOperationTimeoutNanos(Deadlines.nanosOrEndless(timeout));
    }

    public CompletableFuture<CommException> onFailure() {
        return loop.locked(() -> group.watchForFailure(engine.callbacks));
    }

    /** Whether this rank may open no further group. Needs no lock, as the limit has some slack. */
    public boolean isAtGroupLimit() {
        return engine.groups.isFull();
    }

    public static CommException splitRefusedBy(int rank) {
        return Regrouping.tooMany("split", rank);
    }

    /** Returns the group of these ranks, in this order, that the finished collective {@code split} has settled on. */
    public Communicator split(Collective split, int color, int[] ranks) {
        return communicatorOf(engine.regrouping.split(group, split.sequence(), color, ranks));
    }

    /** Returns the group that carries this one's next fence among these ranks, which the caller has to issue on it. */
    public Communicator subset(BitSet ranks) {
        return ranks.cardinality() == members().size() ? this : communicatorOf(engine.regrouping.subset(group, ranks));
    }

    /** Ends the group, agrees with its survivors on who they are, and returns what {@code wrap} makes of their group. */
    public <T> T shrink(Function<Communicator, T> wrap) {
        return resultOf(() -> wrap.apply(communicatorOf(engine.regrouping.shrink(group))));
    }

    /** Whether a rank of the job is out without being known to have ended. */
    public boolean mayBeRunningApart(int jobRank) {
        return engine.regrouping.mayBeRunningApart(jobRank);
    }

    /** See {@link Regrouping#giveUpAllPeers}. */
    public void giveUpAllPeers(String reason) {
        engine.regrouping.giveUpAllPeers(group, reason);
    }

    /** Whether it has failed, or is being shut down. */
    public boolean hasFailed() {
        return loop.locked(() -> group.failure() != null || group.isClosing());
    }

    public void abort() {
        Runnable abort = () -> group.abort("abort() was called", null);
        if (loop.isInside()) {
            // A reduction operator is calling, in the middle of a step that has to end first.
            engine.events.addUrgent(abort);
        } else {
            loop.locked(() -> loop.guarded(abort));
        }
    }

    /** Notes that the job has grown, so that a peer's silence is no longer this engine's to report at its shutdown. */
    public void supersede() {
        engine.shutdown.supersede();
    }

    /** Shuts the group down, with the groups that were split from it. It does nothing a second time. */
    public void shutDown() {
        engine.shutdown.shutDown(group);
    }

    public Tally.Totals totals() {
        return loop.locked(group::totals);
    }

    /** See {@link Group#state}. */
    public String state() {
        return group.state();
    }

    public String diagnostics() {
        return loop.locked(group::describe);
    }

    public Buffer allocate(DataType type, long count, Device device) {
        return engine.allocator.allocate(group, type, count, device);
    }

    /** Prepares to allocate a call's result in the middle of that call. */
    public Allocator.ForCall allocatorFor(Collective call, DataType type, Device device) {
        return engine.allocator.new ForCall(call, type, device);
    }

    /** Lets peers map the caller's device memory, until the buffer's close has waited for them to let go. */
    public Buffer register(DeviceMemory memory, DataType type) {
        return engine.allocator.register(group, memory, type);
    }

    /** See {@link Devices#ownDevice}. */
    public Device device() {
        return engine.devices.ownDevice();
    }

    /** The rank's GPU, or why it has none. */
    public String describeGpu() {
        return engine.devices.description();
    }

    /** See {@link Devices#visibleIds}. */
    public List<String> visibleGpus() {
        return engine.devices.visibleIds();
    }

    /** Reads facts about a rank of the job under the lock. */
    public <T> T inspect(int jobRank, Function<Peer, T> facts) {
        return loop.locked(() -> facts.apply(engine.messenger.peer(jobRank)));
    }
}
