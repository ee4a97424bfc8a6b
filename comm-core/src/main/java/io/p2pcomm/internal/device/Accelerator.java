package io.p2pcomm.internal.device;

import io.p2pcomm.DataType;
import io.p2pcomm.Device;
import io.p2pcomm.internal.memory.DeviceMemory;
import io.p2pcomm.internal.memory.Memory;
import io.p2pcomm.internal.memory.Pending;
import io.p2pcomm.internal.reduce.BuiltInOp;
import io.p2pcomm.internal.reduce.Halvings;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * One rank's use of the GPUs. Calls come from any thread and leave its current context as it was; they come one at a
 * time, unless a method says that it is thread-safe. Work runs on the library's own streams, in no promised order, and
 * does not wait for the caller's streams. Failures are thrown as {@code CommException}.
 *
 * <p>Most of these calls can block for as long as the application's longest kernel, so code that holds the rank's lock
 * makes them through a {@link DeviceQueue}.
 */
public interface Accelerator extends AutoCloseable {
    /** The longest handle that {@link #export} may return. */
    int MAX_HANDLE_BYTES = 256;

    /** This rank's GPU. */
    Device device();

    /** This rank's GPU and its driver, in a few words. */
    String describe();

    /** The GPUs that this process sees, in its order, by names that are the same in every process. Thread-safe. */
    List<String> deviceIds();

    /**
     * Takes a context on the device, as the first work there would. That costs hundreds of MiB of its memory.
     * Thread-safe.
     */
    void start(Device device);

    /**
     * Allocates at least one byte that can be exported. An unknown device is an {@code IllegalArgumentException}.
     * Thread-safe.
     */
    DeviceMemory allocate(Device device, long bytes);

    /** How much of the device's memory no process has taken. */
    long freeBytes(Device device);

    /**
     * Page-locks native host memory for every device, so that copies to and from it run asynchronously.
     *
     * @return false if the driver refused; copies are right all the same, but they block
     */
    boolean pin(Memory host);

    void unpin(Memory host);

    /** Starts a copy between two device memories, or between one and native host memory. */
    Pending copy(Memory from, long fromOffset, Memory to, long toOffset, long bytes);

    /** Whether the kernels behind {@link #reduce} and {@link #divide} could be loaded on the device. */
    boolean hasKernels(Device device);

    /** Compiles the kernel that {@link #reduce} uses, or with no operator the one that {@link #divide} uses. */
    void compile(Device device, @Nullable BuiltInOp op, DataType type);

    /**
     * Starts {@code into = left op right} on whole memories. {@code into} is on a device, and may be either operand.
     * One operand may lie elsewhere: on another device, or in native host memory. For AVG, see {@link Halvings}.
     */
    Pending reduce(BuiltInOp op, int halvings, DataType type, Memory left, Memory right, Memory into);

    /** Starts dividing floats in place. */
    Pending divide(DataType type, Memory values, float divisor);

    /**
     * Returns a handle by which a rank on this host, in this process or another, can {@link #open} the memory.
     * Exported memory has to be released once no peer has it open, even if it is the caller's. Thread-safe.
     */
    byte[] export(DeviceMemory memory);

    /**
     * Maps a peer's memory for a device to read. The result begins where the exported memory begins, and is as long. It throws
     * if the device does not read that peer's memory correctly.
     */
    DeviceMemory open(byte[] handle, Device reader);

    /**
     * Refuses a caller's stream that cannot order a call, and otherwise says whether it is one of the device's.
     * Thread-safe.
     */
    boolean inspectStream(long stream, Device device);

    /** Waits for a caller's stream; the default one is that of the device. Thread-safe. */
    void awaitStream(long stream, Device device);

    /** Throws if the device has no kernels. Thread-safe. */
    StreamDriver openStreamDriver(Device device);

    /** Waits for all the work that has been started. */
    void awaitWork();

    /** Returns streams, events and modules. Memory that was allocated stays valid until it is released. */
    @Override
    void close();
}
