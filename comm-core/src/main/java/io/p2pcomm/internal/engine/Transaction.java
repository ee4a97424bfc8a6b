package io.p2pcomm.internal.engine;

import io.p2pcomm.DataType;
import io.p2pcomm.internal.memory.Buffer;
import io.p2pcomm.internal.memory.DeviceMemory;
import io.p2pcomm.internal.memory.Pending;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** A call on a group that moves the caller's buffers. */
public abstract sealed class Transaction extends Op permits Collective, Message {
    static final long NOT_SEEN = Long.MIN_VALUE;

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

    /** What ranks compare. */
    long signature;

    long signedCount;

    /** Its number among the group's collectives, or among its point-to-point calls. */
    long sequence;

    /** When a tick first found it unfinished. Reading the clock in every call would show in the fastest ones. */
    long firstSeen;

    boolean blocking;
    boolean onDevice;

    @Nullable
    OperationEvent event;

    private @Nullable List<Pending> producers;

    Transaction() {}

    /** Makes the operation ready to be issued, guarding its buffers and marking their producers' work so far. */
    final void reset(ArenaGuard guard, boolean blocking) {
        this.blocking = blocking;
        done = false;
        failure = null;
        completion = null;
        firstSeen = NOT_SEEN;
        onDevice = false;
        event = null;
        admit(send, guard, blocking);
        admit(recv, guard, blocking);
        admit(initial, guard, blocking);
        admit(held, guard, blocking);
    }

    private void admit(@Nullable Buffer buffer, ArenaGuard guard, boolean blocking) {
        if (buffer == null) {
            return;
        }
        guard.watch(buffer, blocking);
        DeviceMemory device = buffer.memory().device();
        if (device != null) {
            onDevice = true;
            if (producers == null) {
                producers = new ArrayList<>(3);
            }
            producers.add(device.producerWork());
        }
    }

    /** Whether the work that the caller had queued on its streams is complete. */
    final boolean buffersReady() {
        if (producers != null) {
            producers.removeIf(Pending::isDone);
            return producers.isEmpty();
        }
        return true;
    }

    /** For a call that ends before it has begun; the caller's streams may be busy for long yet. */
    final void abandonProducers() {
        if (producers != null) {
            producers.forEach(Pending::abandon);
            producers.clear();
        }
    }

    /** Whether any of its buffers is on a device. */
    final boolean needsGpu() {
        return isOnDevice(send) || isOnDevice(recv) || isOnDevice(initial) || isOnDevice(held);
    }

    private static boolean isOnDevice(@Nullable Buffer buffer) {
        return buffer != null && buffer.memory().isDevice();
    }

    final boolean uses(MemorySegment.Scope scope) {
        return uses(send, scope) || uses(recv, scope) || uses(initial, scope) || uses(held, scope);
    }

    private static boolean uses(@Nullable Buffer buffer, MemorySegment.Scope scope) {
        return buffer != null && buffer.lifetime().scope().equals(scope);
    }

    /** Names it in an error, such as {@code allgather #12}. */
    abstract String title();
}
