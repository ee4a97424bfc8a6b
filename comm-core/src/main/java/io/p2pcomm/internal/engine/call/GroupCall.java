package io.p2pcomm.internal.engine.call;

import io.p2pcomm.DataType;
import io.p2pcomm.internal.device.DeviceQueue;
import io.p2pcomm.internal.engine.progress.Awaitable;
import io.p2pcomm.internal.memory.Buffer;
import io.p2pcomm.internal.memory.DeviceMemory;
import io.p2pcomm.internal.memory.Pending;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Objects;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * A call on a group that moves the caller's buffers. The caller's thread fills it in; from its issue on it needs the
 * rank's lock.
 */
public abstract sealed class GroupCall extends Awaitable permits Collective, Message {
    private static final long NOT_SEEN = Long.MIN_VALUE;

    /** How a call comes after the work that its caller has queued on a device. */
    enum Ordering {
        /** It starts once the work on each buffer's stream is complete. */
        BUFFERS_STREAMS,
        /** The caller has waited for the call's stream. */
        STREAM_AWAITED,
        /** The call's stream moves the data, and the engine only watches and sets flags. */
        STREAM_FLAGS
    }

    Ordering ordering = Ordering.BUFFERS_STREAMS;
    Verb verb = Verb.BARRIER;
    DataType type = DataType.INT8;

    @Nullable
    Buffer send;

    @Nullable
    Buffer recv;

    @Nullable
    Buffer initial;

    /** A buffer that only a later phase uses, which has to be guarded from the start. */
    @Nullable
    Buffer held;

    long signature;
    long signedCount;
    long sequence;

    @Nullable
    OperationEvent event;

    /** Whether a trace or a flight recording takes note of it. The fields below are kept only then. */
    boolean recorded;

    long startedAt;
    long waitedNanos;

    /** The rank of the job that its longest wait was for, or -1. */
    int waitedFor;

    /** Its place among {@link CallLedger#ALGORITHMS}, or -1. */
    int algorithm;

    /** These two belong to {@link BufferUsers}. */
    int unfiledAt;

    List<MemorySegment.Scope> filedUnder = List.of();

    private long context;
    private long timeoutNanos;
    private long longestWait;
    private long firstSeen;
    private boolean blocking;
    private boolean onDevice;
    private @Nullable Failure failure;
    private @Nullable List<Pending> producers;

    GroupCall() {}

    public final DataType type() {
        return type;
    }

    public final @Nullable Buffer sendBuffer() {
        return send;
    }

    public final @Nullable Buffer receiveBuffer() {
        return recv;
    }

    public final @Nullable Buffer initialBuffer() {
        return initial;
    }

    public final @Nullable Buffer heldBuffer() {
        return held;
    }

    /** What ranks compare, with {@link #signedCount}. See {@link Signatures}. */
    public final long signature() {
        return signature;
    }

    public final long signedCount() {
        return signedCount;
    }

    /** Its number among the group's collectives, or among its point-to-point calls. */
    public final long sequence() {
        return sequence;
    }

    public final boolean isBlocking() {
        return blocking;
    }

    /** Whether the engine only watches and sets flags, while the call's stream moves the data. */
    public final boolean followsFlags() {
        return ordering == Ordering.STREAM_FLAGS;
    }

    /** Whether the engine has to work on a buffer that is on a device. */
    public final boolean isOnDevice() {
        return onDevice;
    }

    /** Why it failed, if it is done and did. */
    public final @Nullable Failure failure() {
        return failure;
    }

    /** Names it in an error, such as {@code allgather #12}. */
    public abstract String title();

    /** Its size, which for a collective is that of the larger buffer. It is asked before the call ends. */
    abstract long bytes();

    /** For how long it may wait, which is set at its issue. */
    public final long timeoutNanos() {
        return timeoutNanos;
    }

    /** That of its group, from its issue on. */
    public final long context() {
        return context;
    }

    public final void assignTo(long groupContext, long groupTimeoutNanos) {
        context = groupContext;
        timeoutNanos = groupTimeoutNanos;
    }

    public final boolean isRecorded() {
        return recorded;
    }

    final void beginRecording() {
        startedAt = System.nanoTime();
        waitedNanos = 0;
        longestWait = 0;
        waitedFor = -1;
        algorithm = -1;
    }

    public final void ranBy(int chosen) {
        algorithm = chosen;
    }

    final void addWait(int jobRank, long nanos) {
        waitedNanos += nanos;
        if (nanos > longestWait) {
            longestWait = nanos;
            waitedFor = jobRank;
        }
    }

    /** Whether {@link #nanosWaited} has been asked before. */
    public final boolean wasSeen() {
        return firstSeen != NOT_SEEN;
    }

    /** The time since this was first asked, at a tick. Reading the clock in every call would show in the fastest ones. */
    public final long nanosWaited(long now) {
        if (firstSeen == NOT_SEEN) {
            firstSeen = now;
        }
        return now - firstSeen;
    }

    /** When it times out. It has to {@linkplain #wasSeen have been seen}. */
    public final long deadline() {
        return firstSeen + timeoutNanos;
    }

    /** Makes the call ready to be issued, which a collective may be many times. */
    public final void reset(boolean blocking) {
        this.blocking = blocking;
        markPending();
        failure = null;
        firstSeen = NOT_SEEN;
        event = null;
    }

    /** Ends the call and wakes whoever waits. If that is broken off it can be repeated, and the first outcome stands. */
    final void finish(@Nullable Failure outcome) {
        if (!isDone()) {
            releaseArguments(outcome != null);
            failure = outcome;
        }
        markDone();
    }

    /** Lets go of the caller's objects, where the call outlives its end. */
    void releaseArguments(boolean failed) {}

    /**
     * Marks the work that the caller has so far queued on its buffers' streams. It comes before the rank's lock is taken,
     * because the driver may make it wait.
     */
    public final void markProducers() {
        onDevice = isOnDevice(send) || isOnDevice(recv) || isOnDevice(initial) || isOnDevice(held);
        if (onDevice && ordering == Ordering.BUFFERS_STREAMS) {
            markProducer(send);
            markProducer(recv);
            markProducer(initial);
            markProducer(held);
        }
    }

    private void markProducer(@Nullable Buffer buffer) {
        Buffer[] parts = buffer == null ? null : buffer.parts();
        if (parts == null) {
            markProducer(buffer == null ? null : buffer.memory().device());
        } else {
            Arrays.stream(parts).map(part -> part.memory().device()).distinct().forEach(this::markProducer);
        }
    }

    private void markProducer(@Nullable DeviceMemory device) {
        if (device != null) {
            if (producers == null) {
                producers = new ArrayList<>(3);
            }
            producers.add(device.producerWork());
        }
    }

    /** Makes the marks safe to poll under the rank's lock. */
    public final void watchProducers(DeviceQueue queue) {
        if (producers != null) {
            producers.replaceAll(queue::watch);
        }
    }

    /** Whether the work that the caller had queued on its streams is complete. */
    public final boolean buffersReady() {
        if (producers != null) {
            producers.removeIf(Pending::isDone);
            return producers.isEmpty();
        }
        return true;
    }

    /** For a call that ends before it has begun; the caller's streams may be busy for long yet. */
    public final void abandonProducers() {
        while (producers != null && !producers.isEmpty()) {
            producers.removeLast().abandon();
        }
    }

    private static boolean isOnDevice(@Nullable Buffer buffer) {
        return buffer != null && buffer.memory().isDevice();
    }

    /** The scopes of its buffers outside the Java heap, with which that memory may go away. */
    final List<MemorySegment.Scope> nativeScopes() {
        return Stream.of(send, recv, initial, held)
                .filter(Objects::nonNull)
                .flatMap(buffer -> Arrays.stream(Objects.requireNonNullElse(buffer.parts(), new Buffer[] {buffer})))
                .map(Buffer::lifetime)
                .filter(MemorySegment::isNative)
                .map(MemorySegment::scope)
                .toList();
    }
}
