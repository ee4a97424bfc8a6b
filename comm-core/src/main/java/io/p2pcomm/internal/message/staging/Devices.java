package io.p2pcomm.internal.message.staging;

import io.p2pcomm.CommException;
import io.p2pcomm.internal.device.Accelerator;
import io.p2pcomm.internal.transport.shm.SharedHeap;
import org.jspecify.annotations.Nullable;

/** A rank's GPUs, if it has any, and what moving their memory takes. The staging pools are made at first use. */
public final class Devices implements AutoCloseable {
    /** Up to this size, one synchronous copy and an eager frame beat a rendezvous and two GPUs' turns. */
    private static final int EAGER_BYTES = 32 << 10;

    private final @Nullable Accelerator accelerator;
    private final String description;
    private final boolean ipcOnly;
    private final @Nullable SharedHeap heap;
    private final Exports exports = new Exports();
    private @Nullable DeviceStaging staging;

    /**
     * Takes over the accelerator.
     *
     * @param description the GPU, or why there is none
     * @param ipcOnly whether even the smallest messages between device buffers have to go by IPC
     */
    public Devices(@Nullable Accelerator accelerator, String description, boolean ipcOnly, @Nullable SharedHeap heap) {
        this.accelerator = accelerator;
        this.description = description;
        this.ipcOnly = ipcOnly;
        this.heap = heap;
    }

    public boolean isPresent() {
        return accelerator != null;
    }

    public String description() {
        return description;
    }

    public Accelerator accelerator() {
        if (accelerator == null) {
            throw new CommException("this rank has no GPU: " + description);
        }
        return accelerator;
    }

    public Exports exports() {
        return exports;
    }

    public DeviceStaging staging() {
        if (staging == null) {
            staging = new DeviceStaging(accelerator(), exports, heap);
        }
        return staging;
    }

    boolean sendsEagerly(long bytes) {
        return bytes == 0 || (!ipcOnly && bytes <= EAGER_BYTES);
    }

    @Override
    public void close() {
        try (Accelerator _ = accelerator;
                DeviceStaging _ = staging) {
            staging = null;
        }
    }
}
