package io.p2pcomm.internal.engine;

import io.p2pcomm.DataType;
import io.p2pcomm.internal.memory.Buffer;
import io.p2pcomm.internal.memory.DeviceMemory;
import io.p2pcomm.internal.memory.Pending;
import io.p2pcomm.internal.message.staging.Devices;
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

    /**
     * Marks the work that the caller has so far queued on its buffers' streams. It comes before the rank's lock is taken,
     * because the driver may make it wait.
     */
    final void markProducers() {
        onDevice = isOnDevice(send) || isOnDevice(recv) || isOnDevice(initial) || isOnDevice(held);
        if (onDevice) {
            try {
                markProducer(send);
                markProducer(recv);
                markProducer(initial);
                markProducer(held);
            } catch (RuntimeException | Error e) {
                abandonProducers();
                throw e;
            }
        }
    }

    private void markProducer(@Nullable Buffer buffer) {
        DeviceMemory device = buffer == null ? null : buffer.memory().device();
        if (device != null) {
            if (producers == null) {
                producers = new ArrayList<>(3);
            }
            producers.add(device.producerWork());
        }
    }

    /** Makes the operation ready to be issued, guarding its buffers. */
    final void reset(ArenaGuard guard, Devices devices, boolean blocking) {
        this.blocking = blocking;
        done = false;
        failure = null;
        completion = null;
        firstSeen = NOT_SEEN;
        event = null;
        admit(send, guard, blocking);
        admit(recv, guard, blocking);
        admit(initial, guard, blocking);
        admit(held, guard, blocking);
        if (onDevice && producers != null) {
            producers.replaceAll(devices.queue()::watch);
        }
    }

    private static void admit(@Nullable Buffer buffer, ArenaGuard guard, boolean blocking) {
        if (buffer != null) {
            guard.watch(buffer, blocking);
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
