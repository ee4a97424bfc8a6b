package io.p2pcomm.internal.message.staging;

import io.p2pcomm.Device;
import io.p2pcomm.internal.device.DeviceQueue;
import io.p2pcomm.internal.memory.DeviceMemory;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Future;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/** Shares out the device memory for calls on streams among a rank's groups. Needs the rank's lock. */
public final class SlotBudget {
    private static final long TOTAL_BYTES = 128 << 20;
    private static final long LEAST_BYTES = 2 << 20;

    private final DeviceQueue queue;
    private final Exports exports;
    private long left = TOTAL_BYTES;

    SlotBudget(DeviceQueue queue, Exports exports) {
        this.queue = queue;
        this.exports = exports;
    }

    /**
     * Allocates up to half of what is left, which peers may map. The answer comes under the rank's lock, and is null if
     * the budget or the device has too little.
     */
    public void take(Device device, Consumer<@Nullable DeviceMemory> answer) {
        long most = Long.highestOneBit(left / 2);
        left -= most;
        CompletableFuture<DeviceQueue.Exportable> reservation = queue.reserve(device, LEAST_BYTES, most);
        queue.whenDone(reservation, () -> {
            left += most;
            DeviceMemory memory = null;
            if (reservation.state() == Future.State.SUCCESS) {
                memory = reservation.resultNow().memory();
                left -= memory.bytes();
                exports.allow(memory, reservation.resultNow().handle());
            }
            answer.accept(memory);
        });
    }

    /** Frees the memory as soon as no peer has it mapped. */
    public void giveBack(DeviceMemory memory) {
        exports.recall(memory, () -> {
            left += memory.bytes();
            queue.free(memory);
        });
    }
}
