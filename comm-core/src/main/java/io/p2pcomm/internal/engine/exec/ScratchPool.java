package io.p2pcomm.internal.engine.exec;

import io.p2pcomm.CommException;
import io.p2pcomm.Device;
import io.p2pcomm.internal.device.DeviceQueue;
import io.p2pcomm.internal.memory.Memory;
import io.p2pcomm.internal.message.staging.Devices;
import java.lang.foreign.Arena;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Scratch space for reductions: one block for each that runs at the same time, grown to the largest need so far. */
public final class ScratchPool implements AutoCloseable {
    private static final Logger LOG = LoggerFactory.getLogger(ScratchPool.class);
    private static final long MIN_BYTES = 64 << 10;
    private static final long GROWTH_BYTES = 4 << 20;

    private final Devices devices;
    private final List<Block> blocks = new ArrayList<>();
    private boolean warnedOfFullDevice;

    public ScratchPool(Devices devices) {
        this.devices = devices;
    }

    /** Returns a block to be given back. It is on the device unless that turns out to have no room. */
    Block take(long bytes, Device device) {
        for (int i = 0; i < blocks.size(); i++) {
            Block block = blocks.get(i);
            if (!block.taken && block.device.equals(device)) {
                if (block.bytes >= bytes) {
                    block.taken = true;
                    return block;
                }
                blocks.remove(i--).free();
            }
        }
        long size = bytes > GROWTH_BYTES
                ? Math.ceilDiv(bytes, GROWTH_BYTES) * GROWTH_BYTES
                : Long.highestOneBit(Math.max(bytes, MIN_BYTES) * 2 - 1);
        blocks.add(new Block(size, device));
        return blocks.getLast();
    }

    @Override
    public void close() {
        blocks.forEach(Block::free);
        blocks.clear();
    }

    final class Block {
        private final long bytes;
        private final Device device;
        private final @Nullable CompletableFuture<DeviceQueue.Exportable> onDevice;
        private @Nullable Memory memory;
        private @Nullable Arena arena;
        private boolean taken = true;

        private Block(long bytes, Device device) {
            this.bytes = bytes;
            this.device = device;
            this.onDevice = device.isCuda() ? devices.queue().reserve(device, bytes, bytes) : null;
        }

        /** Returns null while the device thread is allocating it. */
        @Nullable
        Memory memory() {
            if (memory == null && onDevice == null) {
                memory = allocateOnHost();
            } else if (memory == null && onDevice != null && onDevice.isDone()) {
                memory = takeOver(onDevice);
            }
            return memory;
        }

        void giveBack() {
            taken = false;
        }

        private Memory takeOver(CompletableFuture<DeviceQueue.Exportable> reservation) {
            try {
                DeviceQueue.Exportable reserved = DeviceQueue.resultOf(reservation);
                devices.exports().allow(reserved.memory(), reserved.handle());
                return Memory.of(reserved.memory());
            } catch (CommException full) {
                if (!warnedOfFullDevice) {
                    warnedOfFullDevice = true;
                    LOG.warn("reductions keep their partial results on the host: {}", full.getMessage());
                }
                return allocateOnHost();
            }
        }

        @SuppressWarnings("MustBeClosedChecker") // Closed when the block is freed.
        private Memory allocateOnHost() {
            arena = Arena.ofShared();
            return Memory.of(arena.allocate(bytes, 64));
        }

        private void free() {
            if (arena != null) {
                arena.close();
            } else if (onDevice != null) {
                devices.queue().whenSucceeded(onDevice, reserved -> devices.free(reserved.memory()));
            }
        }
    }
}
