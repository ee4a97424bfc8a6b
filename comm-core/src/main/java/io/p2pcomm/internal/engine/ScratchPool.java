package io.p2pcomm.internal.engine;

import io.p2pcomm.Device;
import io.p2pcomm.internal.memory.DeviceMemory;
import io.p2pcomm.internal.memory.Memory;
import io.p2pcomm.internal.message.staging.Devices;
import java.lang.foreign.Arena;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** Scratch space for reductions: one block for each that runs at the same time, grown to the largest need so far. */
final class ScratchPool implements AutoCloseable {
    private static final long MIN_BYTES = 64 << 10;
    private static final long GROWTH_BYTES = 4 << 20;

    private final Devices devices;
    private final List<Block> blocks = new ArrayList<>();

    ScratchPool(Devices devices) {
        this.devices = devices;
    }

    Memory take(long bytes, Device device) {
        for (int i = 0; i < blocks.size(); i++) {
            Block block = blocks.get(i);
            if (!block.taken && block.device.equals(device)) {
                if (block.memory.bytes() >= bytes) {
                    block.taken = true;
                    return block.memory;
                }
                free(blocks.remove(i--));
            }
        }
        long size = bytes > GROWTH_BYTES
                ? Math.ceilDiv(bytes, GROWTH_BYTES) * GROWTH_BYTES
                : Long.highestOneBit(Math.max(bytes, MIN_BYTES) * 2 - 1);
        blocks.add(allocate(size, device));
        return blocks.getLast().memory;
    }

    void giveBack(Memory memory) {
        for (int i = 0; i < blocks.size(); i++) {
            blocks.get(i).taken &= blocks.get(i).memory != memory;
        }
    }

    @Override
    public void close() {
        blocks.forEach(this::free);
        blocks.clear();
    }

    @SuppressWarnings("MustBeClosedChecker") // Closed when the block is freed.
    private Block allocate(long bytes, Device device) {
        if (!device.isCuda()) {
            Arena arena = Arena.ofShared();
            return new Block(Memory.of(arena.allocate(bytes, 64)), device, arena);
        }
        DeviceMemory memory = devices.accelerator().allocate(device, bytes);
        devices.exports().allow(memory);
        return new Block(Memory.of(memory), device, null);
    }

    private void free(Block block) {
        DeviceMemory memory = block.memory.device();
        if (memory != null) {
            devices.exports().recall(memory, memory::release);
        } else if (block.arena != null) {
            block.arena.close();
        }
    }

    private static final class Block {
        final Memory memory;
        final Device device;
        final @Nullable Arena arena;
        boolean taken = true;

        Block(Memory memory, Device device, @Nullable Arena arena) {
            this.memory = memory;
            this.device = device;
            this.arena = arena;
        }
    }
}
