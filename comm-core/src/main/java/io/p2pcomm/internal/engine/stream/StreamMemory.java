package io.p2pcomm.internal.engine.stream;

import io.p2pcomm.CommException;
import io.p2pcomm.Device;
import io.p2pcomm.internal.device.Flag;
import io.p2pcomm.internal.device.StreamDriver;
import io.p2pcomm.internal.memory.DeviceMemory;
import io.p2pcomm.internal.memory.Memory;
import io.p2pcomm.internal.message.staging.Devices;
import io.p2pcomm.internal.os.Linux;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** What one group's calls on streams hold: flags, slots and the driver. Its set-up fills it in, as far as that gets. */
final class StreamMemory {
    private static final Logger LOG = LoggerFactory.getLogger(StreamMemory.class);

    @SuppressWarnings("MustBeClosedChecker") // Closed by release().
    private final Arena arena = Arena.ofShared();

    private final Devices devices;
    private final MemorySegment host = arena.allocate(Linux.pageBytes() + StagedPath.BYTES, Linux.pageBytes());

    /** How many calls this rank's streams have passed. */
    final Flag passed = new Flag(host, 0);

    final StagedPath staged;

    @Nullable
    DirectPath direct;

    /** Null on a rank that cannot queue. */
    @Nullable
    StreamDriver driver;

    /** The slots on this rank's device. */
    @Nullable
    DeviceMemory slots;

    private boolean released;

    StreamMemory(Devices devices, int rank) {
        this.devices = devices;
        this.staged = new StagedPath(host.asSlice(Linux.pageBytes()), new Flag(host, 1), new Flag(host, 2), rank);
    }

    /** Leaves {@link #driver} null if the device lacks kernels, pinning or stream memory operations. */
    void openDriver(Device device) {
        StreamDriver opened = null;
        try {
            opened = devices.accelerator().openStreamDriver(device);
            opened.pin(Memory.of(host));
            opened.tryFlag(passed);
            driver = opened;
        } catch (CommException e) {
            LOG.warn("calls on a stream will wait for it: {}", e.getMessage());
            if (opened != null) {
                opened.close();
            }
        }
    }

    /** For host memory that is to last as long as this. */
    Arena arena() {
        return arena;
    }

    /** Takes over slots, which may come after the set-up has given up. This and the methods below need the rank's lock. */
    void adoptSlots(@Nullable DeviceMemory allocated) {
        slots = allocated;
        if (released) {
            releaseSlots();
        }
    }

    void releaseSlots() {
        DeviceMemory owned = slots;
        if (owned != null) {
            slots = null;
            devices.slotBudget().giveBack(owned);
        }
    }

    /** No stream uses any of it any more. */
    void release() {
        released = true;
        releaseSlots();
        StreamDriver opened = driver;
        if (opened == null) {
            arena.close();
        } else {
            devices.queue().run(() -> {
                try (arena) {
                    opened.close();
                }
            });
        }
    }
}
