package io.p2pcomm.internal.memory;

import io.p2pcomm.DataType;
import io.p2pcomm.Device;

/** Device memory that was allocated, wrapped, or opened from a peer's handle. Any thread may call; needs no communicator. */
public interface DeviceMemory {
    Device device();

    long address();

    long bytes();

    /**
     * Marks the work that the caller has so far queued on the stream that produces this memory.
     *
     * @throws IllegalStateException if that stream is being captured into a graph
     */
    Pending producerWork();

    /**
     * Copies all of {@code from} to {@code to}, whatever producer work is left, and returns when that is complete. At
     * least one is part of this memory; the other may be of any kind, a Java array too.
     */
    void copy(Memory from, Memory to);

    /**
     * Converts floats to another type by a kernel, as {@link #copy} copies. Both are on this memory's device.
     *
     * @return false, having done nothing, if the device runs no kernels
     */
    boolean convert(Memory from, DataType fromType, Memory to, DataType toType);

    /** Frees allocated memory, closes an opened handle, or ends an export. Still works once the accelerator is closed. */
    void release();
}
