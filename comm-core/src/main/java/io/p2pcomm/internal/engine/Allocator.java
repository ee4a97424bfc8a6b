package io.p2pcomm.internal.engine;

import io.p2pcomm.CommException;
import io.p2pcomm.DataType;
import io.p2pcomm.Device;
import io.p2pcomm.internal.memory.Buffer;
import io.p2pcomm.internal.memory.DeviceMemory;
import io.p2pcomm.internal.memory.Memory;
import io.p2pcomm.internal.memory.SharedBlock;
import io.p2pcomm.internal.message.staging.Exports;
import io.p2pcomm.internal.transport.shm.SharedHeap;
import java.io.IOException;
import java.util.concurrent.atomic.AtomicBoolean;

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
        if (!engine.devices.isPresent()) {
            throw new IllegalArgumentException("cannot allocate on " + device + ": " + engine.devices.description());
        }
        return engine.locked(() -> {
            group.requireOpen();
            try {
                return onDevice(engine, type, bytes, device);
            } catch (CommException full) {
                Exports exports = engine.devices.exports();
                if (!exports.isRecalling()) {
                    throw full;
                }
                // Buffers that were closed a moment ago are freed as soon as the peers have unmapped them.
                engine.awaitCondition(() -> !exports.isRecalling(), Deadlines.after(engine.tuning.peerTimeout()));
                group.requireOpen();
                return onDevice(engine, type, bytes, device);
            }
        });
    }

    /** Allocates in the middle of a collective, with the lock held and without waiting. */
    public static Buffer allocateFor(Collective call, Engine engine, DataType type, long count, Device device) {
        long bytes = Buffer.byteSize(type, count);
        Buffer buffer = device.isCuda() ? onDevice(engine, type, bytes, device) : onHost(engine, type, bytes);
        call.undo = buffer::close;
        return buffer;
    }

    /** Lets peers map the caller's device memory, until the buffer's close has waited for them to let go. */
    public static Buffer register(Group group, DeviceMemory memory, DataType type) {
        Engine engine = group.engine;
        Exports exports = engine.devices.exports();
        engine.locked(() -> {
            group.requireOpen();
            exports.allow(memory);
        });
        return Buffer.owning(Memory.of(memory), type, () -> {
            boolean interrupted = Thread.interrupted();
            engine.locked(() -> {
                AtomicBoolean returned = new AtomicBoolean();
                exports.recall(memory, () -> returned.set(true));
                engine.awaitCondition(() -> returned.get() || !exports.isRecalling(), Deadlines.NEVER);
            });
            if (interrupted) {
                Thread.currentThread().interrupt();
            }
        });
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

    private static Buffer onDevice(Engine engine, DataType type, long bytes, Device device) {
        DeviceMemory memory = engine.devices.accelerator().allocate(device, Math.max(1, bytes));
        Exports exports = engine.devices.exports();
        exports.allow(memory);
        return Buffer.owning(
                Memory.of(memory).slice(0, bytes),
                type,
                () -> engine.locked(() -> exports.recall(memory, memory::release)));
    }
}
