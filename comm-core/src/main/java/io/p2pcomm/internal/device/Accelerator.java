package io.p2pcomm.internal.device;

import io.p2pcomm.DataType;
import io.p2pcomm.Device;
import io.p2pcomm.internal.memory.DeviceMemory;
import io.p2pcomm.internal.memory.Memory;
import io.p2pcomm.internal.memory.Pending;
import io.p2pcomm.internal.reduce.BuiltInOp;

/**
 * One rank's use of the GPUs. Calls come from any thread, but one at a time, and leave the thread's current context as
 * it was. Work runs on the library's own streams, in no promised order, and does not wait for the caller's streams.
 * Failures are thrown as {@code CommException}.
 */
public interface Accelerator extends AutoCloseable {
    /** The longest handle that {@link #export} may return. */
    int MAX_HANDLE_BYTES = 256;

    /** This rank's GPU. */
    Device device();

    /** This rank's GPU and its driver, in a few words. */
    String describe();

    /** Allocates at least one byte that can be exported. An unknown device is an {@code IllegalArgumentException}. */
    DeviceMemory allocate(Device device, long bytes);

    /** Page-locks native host memory for every device, so that copies to and from it run asynchronously. */
    void pin(Memory host);

    void unpin(Memory host);

    /** Starts a copy between two device memories, or between one and native host memory. */
    Pending copy(Memory from, long fromOffset, Memory to, long toOffset, long bytes);

    /** Whether the kernels behind {@link #reduce} and {@link #divide} could be loaded on the device. */
    boolean hasKernels(Device device);

    /** Starts {@code into = left op right} on whole memories of one device. {@code into} may be either operand. */
    Pending reduce(BuiltInOp op, DataType type, Memory left, Memory right, Memory into);

    /** Starts dividing floats in place. */
    Pending divide(DataType type, Memory values, int divisor);

    /** Returns a handle by which a rank on this host, in this process or another, can {@link #open} the memory. */
    byte[] export(DeviceMemory memory);

    /** Maps a peer's memory. The result begins where the exported memory begins, and is as long. */
    DeviceMemory open(byte[] handle);

    /** Returns streams, events and modules. Memory that was allocated stays valid until it is released. */
    @Override
    void close();
}
