package io.p2pcomm.internal.message.staging;

import io.p2pcomm.CommException;
import io.p2pcomm.Device;
import io.p2pcomm.internal.device.Accelerator;
import io.p2pcomm.internal.device.DeviceQueue;
import io.p2pcomm.internal.device.DeviceWork;
import io.p2pcomm.internal.memory.DeviceMemory;
import io.p2pcomm.internal.memory.Memory;
import io.p2pcomm.internal.memory.Pending;
import io.p2pcomm.internal.transport.shm.SharedHeap;
import java.util.List;
import java.util.Objects;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * A rank's GPUs, if it has any, and what moving their memory takes. Nothing is taken from a GPU before its first use.
 * Methods need the rank's lock, unless they say that they are thread-safe.
 */
public final class Devices implements AutoCloseable {
    private static final Logger LOG = LoggerFactory.getLogger(Devices.class);

    /** Up to this size, one copy each way and an eager frame beat a rendezvous and two GPUs' turns. */
    private static final int EAGER_BYTES = 32 << 10;

    private record InUse(
            Accelerator accelerator, DeviceQueue queue, DeviceWork work, DeviceStaging staging, SlotBudget slots) {}

    private final Exports exports = new Exports();
    private final @Nullable InUse inUse;
    private final boolean ipcOnly;
    private volatile String description;
    private volatile @Nullable Device ownDevice;
    private boolean warnedOfStaging;

    /**
     * Takes over the accelerator.
     *
     * @param ipcOnly whether all messages between device buffers have to go by IPC, even the smallest
     * @param wakeProgress ends the sleep of the thread that drives the rank; it is called without the lock
     */
    public Devices(Accelerator accelerator, boolean ipcOnly, @Nullable SharedHeap heap, Runnable wakeProgress) {
        DeviceQueue queue = new DeviceQueue(accelerator, wakeProgress);
        this.inUse = new InUse(
                accelerator,
                queue,
                new DeviceWork(queue),
                new DeviceStaging(queue, exports, heap),
                new SlotBudget(queue, exports));
        this.description = accelerator.describe();
        this.ipcOnly = ipcOnly;
    }

    /** Creates the devices of a rank that has none. */
    public Devices(String whyNone) {
        this.inUse = null;
        this.description = whyNone;
        this.ipcOnly = false;
        this.ownDevice = Device.CPU;
    }

    /** Whether the driver has started and shows a GPU. Thread-safe. */
    public boolean isPresent() {
        return inUse != null;
    }

    /** The rank's GPU, or why it has none. Thread-safe. */
    public String description() {
        return description;
    }

    /**
     * The rank's GPU, or the CPU if that cannot be had. The first call takes the GPU's context, and so should not hold the
     * rank's lock. Thread-safe.
     */
    public Device ownDevice() {
        Device known = ownDevice;
        return known != null ? known : startOwnDevice();
    }

    private synchronized Device startOwnDevice() {
        Device device = ownDevice;
        if (device == null) {
            device = accelerator().device();
            try {
                accelerator().start(device);
            } catch (CommException e) {
                description = description + " did not start: " + e.getMessage();
                LOG.warn("CPU-only mode: {}", description);
                device = Device.CPU;
            }
            ownDevice = device;
        }
        return device;
    }

    /** The ids of the GPUs that the process sees, whether or not they start. Thread-safe. */
    public List<String> visibleIds() {
        return isPresent() ? accelerator().deviceIds() : List.of();
    }

    /** See {@link DeviceQueue#keepAliveBy}. */
    public void keepAliveBy(Runnable heartbeats) {
        if (isPresent()) {
            queue().keepAliveBy(heartbeats);
        }
    }

    /** Whether it is worth asking for memory on a GPU. Like {@link #ownDevice}, it may take a context. Thread-safe. */
    public boolean canUse(Device gpu) {
        return isPresent()
                && (!gpu.equals(accelerator().device()) || ownDevice().isCuda());
    }

    /** For calls without the rank's lock; those with it go through {@link #queue}. Thread-safe. */
    public Accelerator accelerator() {
        return inUse().accelerator;
    }

    public DeviceQueue queue() {
        return inUse().queue;
    }

    public DeviceWork work() {
        return inUse().work;
    }

    public SlotBudget slotBudget() {
        return inUse().slots;
    }

    public Exports exports() {
        return exports;
    }

    /** Frees memory from the {@link #queue} as soon as no peer has it mapped. */
    public void free(DeviceMemory memory) {
        exports.recall(memory, () -> queue().free(memory));
    }

    /** Whether something waits for the device thread's answer, so that somebody has to call {@link #progress}. */
    public boolean hasWork() {
        return inUse != null && inUse.queue.hasFollowUps();
    }

    /** Whether a poll has found a device still at work since this was last asked. */
    public boolean takeFoundBusy() {
        return inUse != null && inUse.queue.takeFoundBusy();
    }

    /** Acts on the device thread's answers, and returns how many there were. */
    public int progress() {
        return inUse == null ? 0 : inUse.queue.runFollowUps();
    }

    /** Brings at most a frame's payload to the heap. For {@code content}, see {@link Link#write}. */
    public Download download(Memory message, long content) {
        FrameCopies copies = inUse().staging.frameCopies(message.location());
        return copies.download(message, content);
    }

    /**
     * Copies at most a frame's payload to pinned memory, from which {@code take} has a device read it, now or later. The
     * payload is the caller's again on return.
     */
    public Pending upload(Memory payload, Device reader, Function<Memory, Pending> take) {
        return payload.bytes() == 0
                ? Pending.DONE
                : inUse().staging.frameCopies(reader).upload(payload, take);
    }

    /** See {@link DeviceStaging#relay}. */
    @Nullable
    StagingPool relay(Device device) {
        return inUse().staging.relay(device);
    }

    StagingPool outgoingPool(Device device) {
        return inUse().staging.outgoing(device);
    }

    /** Whether so many bytes of device memory are better taken through the host in one piece. */
    public boolean sendsEagerly(long bytes) {
        return bytes == 0 || (!ipcOnly && bytes <= EAGER_BYTES);
    }

    /** Says once that messages are staged after all, or fails if IPC was asked for by name. */
    public void onIpcFailed(String problem) {
        requireStagingAllowed(problem);
        if (!warnedOfStaging) {
            warnedOfStaging = true;
            LOG.warn("using staging and not CUDA IPC: {}", problem);
        }
    }

    void requireStagingAllowed(String problem) {
        if (ipcOnly) {
            throw new CommException("P2PCOMM_CUDA=ipc was asked for, but " + problem);
        }
    }

    private InUse inUse() {
        if (inUse == null) {
            throw new CommException("this rank has no GPU: " + description);
        }
        return inUse;
    }

    /** Waits for the device, and gives back all that the rank has taken for itself. */
    @Override
    public void close() {
        if (inUse != null) {
            ownDevice = Objects.requireNonNullElse(ownDevice, inUse.accelerator.device());
            try (DeviceQueue _ = inUse.queue;
                    DeviceWork _ = inUse.work) {
                inUse.staging.close();
            }
        }
    }
}
