package io.p2pcomm.internal.engine;

import io.p2pcomm.CommException;
import io.p2pcomm.DataType;
import io.p2pcomm.Device;
import io.p2pcomm.internal.device.DeviceQueue;
import io.p2pcomm.internal.device.DeviceQueue.Exportable;
import io.p2pcomm.internal.engine.call.Collective;
import io.p2pcomm.internal.engine.group.Group;
import io.p2pcomm.internal.engine.progress.Deadlines;
import io.p2pcomm.internal.engine.progress.ProgressLoop;
import io.p2pcomm.internal.engine.progress.WaitOutcome;
import io.p2pcomm.internal.memory.Buffer;
import io.p2pcomm.internal.memory.DeviceMemory;
import io.p2pcomm.internal.memory.Memory;
import io.p2pcomm.internal.memory.SharedBlock;
import io.p2pcomm.internal.message.staging.Devices;
import io.p2pcomm.internal.message.staging.Exports;
import io.p2pcomm.internal.transport.shm.SharedHeap;
import java.io.IOException;
import java.lang.ref.WeakReference;
import java.time.Duration;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.BiConsumer;
import org.jspecify.annotations.Nullable;

/** Gives callers memory that peers can map. These methods take the rank's lock where they need it. */
public final class Allocator {
    /** Smaller messages go through the rings whatever their memory, so smaller buffers need no mapping of their own. */
    private static final long SHAREABLE_BYTES = 16 << 10;

    private final ProgressLoop loop;
    private final Devices devices;
    private final Exports exports;
    private final @Nullable SharedHeap heap;
    private final Duration peerTimeout;
    private final ResultPool results = new ResultPool();

    Allocator(ProgressLoop loop, Devices devices, @Nullable SharedHeap heap, Duration peerTimeout) {
        this.loop = loop;
        this.devices = devices;
        this.exports = devices.exports();
        this.heap = heap;
        this.peerTimeout = peerTimeout;
    }

    Buffer allocate(Group group, DataType type, long count, Device device) {
        long bytes = Buffer.byteSize(type, count);
        loop.locked(group::requireOpen);
        if (!device.isCuda()) {
            return onHost(type, bytes);
        }
        if (!devices.canUse(device)) {
            throw new IllegalArgumentException("cannot allocate on " + device + ": " + devices.description());
        }
        Exportable allocated;
        try {
            allocated = awaitAllocation(group, device, bytes);
        } catch (CommException full) {
            // Buffers that were closed a moment ago are freed as soon as the peers have unmapped them.
            loop.locked(() -> loop.awaitCondition(() -> !exports.isRecalling(), Deadlines.after(peerTimeout)));
            allocated = awaitAllocation(group, device, bytes);
        }
        return onDevice(type, bytes, allocated);
    }

    /** The device may be busy for long, so the wait is without the lock. */
    private Exportable awaitAllocation(Group group, Device device, long bytes) {
        return DeviceQueue.resultOf(loop.locked(() -> {
            group.requireOpen();
            return devices.queue().allocate(device, Math.max(1, bytes));
        }));
    }

    /** Allocates in the middle of a collective, with the lock held and without waiting. A call that fails frees it. */
    public final class ForCall {
        private final Collective call;
        private final DataType type;
        private final Device device;
        private @Nullable CompletableFuture<Exportable> allocation;

        ForCall(Collective call, DataType type, Device device) {
            this.call = call;
            this.type = type;
            this.device = device;
        }

        /** Returns null until the buffer is ready. The count is the same each time. */
        public @Nullable Buffer poll(long count) {
            long bytes = Buffer.byteSize(type, count);
            if (!device.isCuda()) {
                return fromPool(bytes);
            }
            // It is not pooled, since the caller's kernels may still be reading a result that has been closed.
            Buffer buffer = pollDevice(bytes);
            if (buffer != null) {
                call.onFailure(buffer::close);
            }
            return buffer;
        }

        private Buffer fromPool(long bytes) {
            Buffer spare = results.take(bytes);
            Buffer block = spare != null ? spare : onHost(DataType.INT8, ResultPool.blockBytesFor(bytes));
            call.onFailure(() -> ResultPool.free(block));
            return results.resultIn(block, type, bytes);
        }

        private @Nullable Buffer pollDevice(long bytes) {
            if (allocation == null) {
                DeviceQueue queue = devices.queue();
                CompletableFuture<Exportable> started = queue.allocate(device, Math.max(1, bytes));
                call.onFailure(() ->
                        loop.locked(() -> queue.whenSucceeded(started, unused -> queue.free(unused.memory()))));
                allocation = started;
            }
            return allocation.isDone() ? onDevice(type, bytes, DeviceQueue.resultOf(allocation)) : null;
        }
    }

    /** Frees the memory that was kept for results. */
    void close() {
        results.close();
    }

    /** Lets peers map the caller's device memory, until the buffer's close has waited for them to let go. */
    Buffer register(Group group, DeviceMemory memory, DataType type) {
        loop.locked(group::requireOpen);
        if (devices.isPresent()) {
            byte[] handle = devices.accelerator().export(memory);
            loop.locked(() -> exports.register(memory, handle));
        }
        return Buffer.owning(
                Memory.of(memory), type, releaseOf(memory, (live, gpus) -> awaitReturn(live, gpus, memory)));
    }

    /** The caller frees the memory next, so an interrupt must not end this wait. */
    private static void awaitReturn(ProgressLoop loop, Devices devices, DeviceMemory memory) {
        Exports exports = devices.exports();
        AtomicBoolean returned = new AtomicBoolean();
        exports.recall(memory, () -> {
            returned.set(true);
            if (devices.isPresent()) {
                devices.queue().free(memory);
            }
        });
        boolean interrupted = false;
        do {
            interrupted |= Thread.interrupted();
        } while (loop.awaitCondition(() -> returned.get() || !exports.isRecalling(), Deadlines.NEVER)
                != WaitOutcome.DONE);
        if (interrupted) {
            Thread.currentThread().interrupt();
        }
    }

    private Buffer onHost(DataType type, long bytes) {
        if (heap != null && bytes >= SHAREABLE_BYTES) {
            try {
                SharedBlock block = heap.allocate(bytes);
                // The buffer may outlive the engine, so it refers to the heap and not to this.
                SharedHeap owner = heap;
                return Buffer.owning(Memory.of(block), type, () -> owner.free(block));
            } catch (IOException _) {
                // Ordinary memory does the same job, a little more slowly.
            }
        }
        return Buffer.allocate(type, bytes);
    }

    private Buffer onDevice(DataType type, long bytes, Exportable allocated) {
        DeviceMemory memory = allocated.memory();
        loop.locked(() -> exports.allow(memory, allocated.handle()));
        return Buffer.owning(
                Memory.of(memory).slice(0, bytes), type, releaseOf(memory, (_, gpus) -> gpus.free(memory)));
    }

    /** The buffer may outlive the engine, and must not keep it. Once that has gone, no peer has the memory mapped. */
    private Runnable releaseOf(DeviceMemory memory, BiConsumer<ProgressLoop, Devices> underLock) {
        WeakReference<ProgressLoop> weakLoop = loop.weakly();
        WeakReference<Devices> weakDevices = new WeakReference<>(devices);
        return () -> {
            ProgressLoop live = weakLoop.get();
            Devices gpus = weakDevices.get();
            if (live != null && gpus != null) {
                live.locked(() -> underLock.accept(live, gpus));
            } else {
                DeviceQueue.freeWithoutRank(memory);
            }
        };
    }
}
