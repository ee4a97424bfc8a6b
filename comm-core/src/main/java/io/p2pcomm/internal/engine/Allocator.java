package io.p2pcomm.internal.engine;

import io.p2pcomm.CommException;
import io.p2pcomm.DataType;
import io.p2pcomm.Device;
import io.p2pcomm.internal.device.DeviceQueue;
import io.p2pcomm.internal.device.DeviceQueue.Exportable;
import io.p2pcomm.internal.memory.Buffer;
import io.p2pcomm.internal.memory.DeviceMemory;
import io.p2pcomm.internal.memory.Memory;
import io.p2pcomm.internal.memory.SharedBlock;
import io.p2pcomm.internal.message.staging.Exports;
import io.p2pcomm.internal.transport.shm.SharedHeap;
import java.io.IOException;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicBoolean;
import org.jspecify.annotations.Nullable;

/** Gives callers memory that peers can map. These methods take the rank's lock where they need it. */
public final class Allocator {
    /** Smaller messages go through the rings whatever their memory, so smaller buffers need no mapping of their own. */
    private static final long SHAREABLE_BYTES = 16 << 10;

    private Allocator() {}

    public static Buffer allocate(Group group, DataType type, long count, Device device) {
        long bytes = Buffer.byteSize(type, count);
        Engine engine = group.engine;
        engine.locked(group::requireOpen);
        if (!device.isCuda()) {
            return onHost(engine, type, bytes);
        }
        if (!engine.devices.canUse(device)) {
            throw new IllegalArgumentException("cannot allocate on " + device + ": " + engine.devices.description());
        }
        Exportable allocated;
        try {
            allocated = awaitAllocation(group, device, bytes);
        } catch (CommException full) {
            // Buffers that were closed a moment ago are freed as soon as the peers have unmapped them.
            Exports exports = engine.devices.exports();
            engine.locked(() ->
                    engine.awaitCondition(() -> !exports.isRecalling(), Deadlines.after(engine.tuning.peerTimeout())));
            allocated = awaitAllocation(group, device, bytes);
        }
        return onDevice(engine, type, bytes, allocated);
    }

    /** The device may be busy for long, so the wait is without the lock. */
    private static Exportable awaitAllocation(Group group, Device device, long bytes) {
        return DeviceQueue.resultOf(group.engine.locked(() -> {
            group.requireOpen();
            return group.engine.devices.queue().allocate(device, Math.max(1, bytes));
        }));
    }

    /** Allocates in the middle of a collective, with the lock held and without waiting. A call that fails frees it. */
    public static final class ForCall {
        private final Collective call;
        private final Engine engine;
        private final DataType type;
        private final Device device;
        private @Nullable CompletableFuture<Exportable> allocation;

        public ForCall(Collective call, Engine engine, DataType type, Device device) {
            this.call = call;
            this.engine = engine;
            this.type = type;
            this.device = device;
        }

        /** Returns null until the buffer is ready. The count is the same each time. */
        public @Nullable Buffer poll(long count) {
            long bytes = Buffer.byteSize(type, count);
            Buffer buffer = device.isCuda() ? pollDevice(bytes) : onHost(engine, type, bytes);
            if (buffer != null) {
                call.undo = buffer::close;
            }
            return buffer;
        }

        private @Nullable Buffer pollDevice(long bytes) {
            if (allocation == null) {
                DeviceQueue queue = engine.devices.queue();
                CompletableFuture<Exportable> started = queue.allocate(device, Math.max(1, bytes));
                call.undo =
                        () -> engine.locked(() -> queue.whenSucceeded(started, unused -> queue.free(unused.memory())));
                allocation = started;
            }
            return allocation.isDone() ? onDevice(engine, type, bytes, DeviceQueue.resultOf(allocation)) : null;
        }
    }

    /** Lets peers map the caller's device memory, until the buffer's close has waited for them to let go. */
    public static Buffer register(Group group, DeviceMemory memory, DataType type) {
        Engine engine = group.engine;
        engine.locked(group::requireOpen);
        if (engine.devices.isPresent()) {
            byte[] handle = engine.devices.accelerator().export(memory);
            engine.locked(() -> engine.devices.exports().allow(memory, handle));
        }
        return Buffer.owning(Memory.of(memory), type, () -> engine.locked(() -> awaitReturn(engine, memory)));
    }

    /** The caller frees the memory next, so an interrupt must not end this wait. */
    private static void awaitReturn(Engine engine, DeviceMemory memory) {
        Exports exports = engine.devices.exports();
        AtomicBoolean returned = new AtomicBoolean();
        exports.recall(memory, () -> returned.set(true));
        boolean interrupted = false;
        do {
            interrupted |= Thread.interrupted();
        } while (engine.awaitCondition(() -> returned.get() || !exports.isRecalling(), Deadlines.NEVER)
                != Driver.Outcome.DONE);
        if (interrupted) {
            Thread.currentThread().interrupt();
        }
    }

    private static Buffer onHost(Engine engine, DataType type, long bytes) {
        if (engine.hub != null && bytes >= SHAREABLE_BYTES) {
            SharedHeap heap = engine.hub.heap();
            try {
                SharedBlock block = heap.allocate(bytes);
                return Buffer.owning(Memory.of(block), type, () -> heap.free(block));
            } catch (IOException _) {
                // Ordinary memory does the same job, a little more slowly.
            }
        }
        return Buffer.allocate(type, bytes);
    }

    private static Buffer onDevice(Engine engine, DataType type, long bytes, Exportable allocated) {
        DeviceMemory memory = allocated.memory();
        engine.locked(() -> engine.devices.exports().allow(memory, allocated.handle()));
        return Buffer.owning(
                Memory.of(memory).slice(0, bytes), type, () -> engine.locked(() -> engine.devices.free(memory)));
    }
}
