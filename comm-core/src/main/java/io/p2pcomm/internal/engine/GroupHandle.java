package io.p2pcomm.internal.engine;

import io.p2pcomm.DataType;
import io.p2pcomm.Device;
import io.p2pcomm.Received;
import io.p2pcomm.Request;
import io.p2pcomm.internal.engine.call.Collective;
import io.p2pcomm.internal.engine.call.GroupCall;
import io.p2pcomm.internal.engine.call.Members;
import io.p2pcomm.internal.engine.call.Message;
import io.p2pcomm.internal.engine.call.Tally;
import io.p2pcomm.internal.engine.group.Group;
import io.p2pcomm.internal.engine.progress.Deadlines;
import io.p2pcomm.internal.engine.progress.DeferredEvents;
import io.p2pcomm.internal.engine.progress.ProgressLoop;
import io.p2pcomm.internal.memory.Buffer;
import io.p2pcomm.internal.memory.DeviceMemory;
import io.p2pcomm.internal.message.Messenger;
import io.p2pcomm.internal.message.Peer;
import io.p2pcomm.internal.message.Shortcut;
import io.p2pcomm.internal.message.staging.Devices;
import java.time.Duration;
import java.util.BitSet;
import java.util.List;
import java.util.function.Function;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** A group as the public API uses it. Any thread may call, and these methods take the rank's lock where they need it. */
public final class GroupHandle {
    private final Group group;
    private final CallGate gate;
    private final StreamGate streams;
    private final Regrouping regrouping;
    private final Shutdown shutdown;
    private final Allocator allocator;
    private final ProgressLoop loop;
    private final DeferredEvents events;
    private final Messenger messenger;
    private final Devices devices;
    private Collective spare = new Collective();

    GroupHandle(
            Group group,
            CallGate gate,
            StreamGate streams,
            Regrouping regrouping,
            Shutdown shutdown,
            Allocator allocator,
            ProgressLoop loop,
            DeferredEvents events,
            Messenger messenger,
            Devices devices) {
        this.group = group;
        this.gate = gate;
        this.streams = streams;
        this.regrouping = regrouping;
        this.shutdown = shutdown;
        this.allocator = allocator;
        this.loop = loop;
        this.events = events;
        this.messenger = messenger;
        this.devices = devices;
    }

    GroupHandle handleOf(Group other) {
        return new GroupHandle(other, gate, streams, regrouping, shutdown, allocator, loop, events, messenger, devices);
    }

    Group group() {
        return group;
    }

    public Members members() {
        return group.members();
    }

    /** Returns a call for this thread to fill in and {@link #run}. Needs no lock: at worst, a race makes a new one. */
    public Collective blockingCall() {
        // Checked here too, as an operator would otherwise fill in the very call that it is running for.
        loop.refuseReentry();
        Collective call = spare;
        if (!call.belongsToThisThread()) {
            call = new Collective();
            spare = call;
        }
        return call;
    }

    /** Does a call on this thread. */
    public void run(GroupCall call) {
        gate.run(group, call);
    }

    /** Does a call on this thread, and works out its result. */
    public <T extends @Nullable Object> T run(GroupCall call, Supplier<T> result) {
        gate.run(group, call);
        return gate.resultOf(result);
    }

    /** Does a send and a receive on this thread, both at once. */
    public void exchange(Message send, Message receive) {
        gate.exchange(group, send, receive);
    }

    public Duration operationTimeout() {
        return Duration.ofNanos(group.operationTimeoutNanos());
    }

    public void setOperationTimeout(Duration timeout) {
        group.setOperationTimeoutNanos(Deadlines.nanos(timeout));
    }

    /** Starts a call. The result is worked out once it has succeeded, on a thread of the caller's. */
    public <T extends @Nullable Object> Request<T> start(GroupCall call, Supplier<T> result) {
        return gate.start(group, call, result);
    }

    /** Starts a collective that is ordered on a CUDA stream. */
    public Request<@Nullable Void> startOn(long stream, Collective call) {
        return streams.start(group, call, stream);
    }

    /** Sends a short message on the spot if nothing stands in its way, and returns whether it did. */
    public boolean sendAtOnce(Buffer buffer, int peer, long tag, boolean blocking) {
        return Shortcut.suits(buffer.memory()) && gate.sendAtOnce(group, buffer, peer, tag, blocking);
    }

    /** Receives a short message that has come or is about to; or returns null, having changed nothing. */
    public @Nullable Received receiveAtOnce(Buffer buffer, int peer, long tag) {
        return Shortcut.suits(buffer.memory()) ? gate.receiveAtOnce(group, buffer, peer, tag) : null;
    }

    /** Returns the group of these ranks, in this order, that the finished collective {@code split} has settled on. */
    public GroupHandle split(Collective split, int color, int[] ranks) {
        return handleOf(regrouping.split(group, split.sequence(), color, ranks));
    }

    /** Returns the group that carries this one's fences among these ranks. */
    public GroupHandle subset(BitSet ranks) {
        return ranks.cardinality() == members().size() ? this : handleOf(regrouping.subset(group, ranks));
    }

    /** Ends the group, agrees with its survivors on who they are, and returns what {@code wrap} makes of their group. */
    public <T> T shrink(Function<GroupHandle, T> wrap) {
        return gate.resultOf(() -> wrap.apply(handleOf(regrouping.shrink(group))));
    }

    /** Whether a rank of the job is out because it fell silent, and so may be running still. */
    public boolean wasGivenUp(int jobRank) {
        return regrouping.wasGivenUp(jobRank);
    }

    /** See {@link Regrouping#giveUpAllPeers}. */
    public void giveUpAllPeers(String reason) {
        regrouping.giveUpAllPeers(reason);
    }

    /** Whether it has failed, or is being shut down. */
    public boolean hasFailed() {
        return loop.locked(() -> group.failure() != null || group.isClosing());
    }

    public void abort() {
        Runnable abort = () -> group.abort("abort() was called", null);
        if (loop.isInside()) {
            // A reduction operator is calling, in the middle of a step that has to end first.
            events.addUrgent(abort);
        } else {
            loop.locked(() -> loop.guarded(abort));
        }
    }

    /** Notes that the job has grown, so that a peer's silence is no longer this engine's to report at its shutdown. */
    public void supersede() {
        shutdown.supersede();
    }

    /** Shuts the group down, with the groups that were split from it. It does nothing a second time. */
    public void shutDown() {
        shutdown.shutDown(group);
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
        return allocator.allocate(group, type, count, device);
    }

    /** Prepares to allocate a call's result in the middle of that call. */
    public Allocator.ForCall allocatorFor(Collective call, DataType type, Device device) {
        return allocator.new ForCall(call, type, device);
    }

    /** Lets peers map the caller's device memory, until the buffer's close has waited for them to let go. */
    public Buffer register(DeviceMemory memory, DataType type) {
        return allocator.register(group, memory, type);
    }

    /** See {@link Devices#ownDevice}. */
    public Device device() {
        return devices.ownDevice();
    }

    /** The rank's GPU, or why it has none. */
    public String describeGpu() {
        return devices.description();
    }

    /** See {@link Devices#visibleIds}. */
    public List<String> visibleGpus() {
        return devices.visibleIds();
    }

    /** Reads facts about a rank of the job under the lock. */
    public <T> T inspect(int jobRank, Function<Peer, T> facts) {
        return loop.locked(() -> facts.apply(messenger.peer(jobRank)));
    }
}
