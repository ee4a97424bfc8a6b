package io.p2pcomm.internal.message.staging;

import io.p2pcomm.Device;
import io.p2pcomm.internal.device.DeviceQueue;
import io.p2pcomm.internal.memory.Memory;
import io.p2pcomm.internal.memory.SharedBlock;
import io.p2pcomm.internal.transport.Frame;
import io.p2pcomm.internal.transport.shm.SharedHeap;
import java.io.IOException;
import java.lang.foreign.Arena;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;

/**
 * The bounded memory that device data passes through, each part taken at its first use: 40 MiB pinned, and a relay of up
 * to 64 MiB on each device that sends by IPC from memory which peers may not map.
 *
 * <p>The outgoing pool lies in the shared heap, so a peer on this host pins it too and uploads straight from it, with no
 * copy by either CPU. {@link FrameCopies} has a pool of its own, so receiving never waits for a peer to take a send.
 */
final class DeviceStaging {
    private static final int OUTGOING_CHUNK_BYTES = 2 << 20;
    private static final int OUTGOING_BYTES = 16 * OUTGOING_CHUNK_BYTES;
    private static final int RELAY_CHUNKS = 4;
    private static final int SMALLEST_RELAY_BYTES = 4 << 20;
    private static final int LARGEST_RELAY_BYTES = 64 << 20;
    private static final int FRAME_POOL_BYTES = 8 * Frame.MAX_PAYLOAD;
    private static final int PAGE_BYTES = 4096;

    private final DeviceQueue queue;
    private final Exports exports;
    private final @Nullable SharedHeap heap;
    private final List<Memory> pinned = new ArrayList<>(0);
    private final Map<Device, CompletableFuture<DeviceQueue.Exportable>> reservations = new HashMap<>();
    private final Map<Device, StagingPool> relays = new HashMap<>();
    private @Nullable Arena arena;
    private @Nullable FrameCopies frameCopies;
    private @Nullable StagingPool outgoing;

    DeviceStaging(DeviceQueue queue, Exports exports, @Nullable SharedHeap heap) {
        this.queue = queue;
        this.exports = exports;
        this.heap = heap;
    }

    /** @param device one that is about to use it, through which the memory is pinned for all */
    FrameCopies frameCopies(Device device) {
        if (frameCopies == null) {
            Memory memory = pin(allocatePrivate(FRAME_POOL_BYTES), device);
            frameCopies = new FrameCopies(queue, new StagingPool(memory, Frame.MAX_PAYLOAD));
        }
        return frameCopies;
    }

    /** Pinned memory that sends are downloaded to. For the device, see {@link #frameCopies}. */
    StagingPool outgoing(Device device) {
        if (outgoing == null) {
            outgoing = new StagingPool(pin(allocateShareable(), device), OUTGOING_CHUNK_BYTES);
        }
        return outgoing;
    }

    /**
     * Memory on a device that peers can map, or null while it is being allocated.
     *
     * @throws CommException if the device had no room for it
     */
    @Nullable
    StagingPool relay(Device device) {
        CompletableFuture<DeviceQueue.Exportable> reservation = reservations.computeIfAbsent(
                device, _ -> queue.reserve(device, SMALLEST_RELAY_BYTES, LARGEST_RELAY_BYTES));
        if (!reservation.isDone()) {
            return null;
        }
        return relays.computeIfAbsent(device, _ -> {
            DeviceQueue.Exportable relay = DeviceQueue.resultOf(reservation);
            exports.allow(relay.memory(), relay.handle());
            return new StagingPool(
                    Memory.of(relay.memory()), (int) relay.memory().bytes() / RELAY_CHUNKS);
        });
    }

    private Memory pin(Memory host, Device device) {
        pinned.add(host);
        queue.pin(host, device);
        return host;
    }

    private Memory allocateShareable() {
        if (heap != null) {
            try {
                return Memory.of(heap.allocate(OUTGOING_BYTES));
            } catch (IOException _) {
                // Private memory serves too, at the cost of a copy through the rings.
            }
        }
        return allocatePrivate(OUTGOING_BYTES);
    }

    @SuppressWarnings("MustBeClosedChecker") // Closed by close().
    private Memory allocatePrivate(int bytes) {
        if (arena == null) {
            arena = Arena.ofShared();
        }
        return Memory.of(arena.allocate(bytes, PAGE_BYTES));
    }

    /** The memory is gone by the time that the queue has closed. */
    void close() {
        for (CompletableFuture<DeviceQueue.Exportable> reservation : reservations.values()) {
            queue.whenSucceeded(reservation, relay -> exports.recall(relay.memory(), () -> queue.free(relay.memory())));
        }
        CompletableFuture<?> unpinned = CompletableFuture.completedFuture(true);
        for (Memory host : pinned) {
            unpinned = queue.unpin(host);
        }
        queue.whenDone(unpinned, this::freeHostMemory);
    }

    private void freeHostMemory() {
        SharedBlock block = outgoing == null ? null : outgoing.memory().shared();
        if (block != null && heap != null) {
            heap.free(block);
        }
        if (arena != null) {
            arena.close();
        }
    }
}
