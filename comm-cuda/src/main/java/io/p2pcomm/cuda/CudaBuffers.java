package io.p2pcomm.cuda;

import io.p2pcomm.CommBuffer;
import io.p2pcomm.DataType;
import io.p2pcomm.P2PComm;
import io.p2pcomm.StreamOrdered;
import io.p2pcomm.internal.api.Internals;
import io.p2pcomm.internal.cuda.CallerMemory;
import io.p2pcomm.internal.cuda.CudaMemory;
import io.p2pcomm.internal.cuda.driver.Handles;
import io.p2pcomm.internal.memory.Buffer;
import jcuda.driver.CUdeviceptr;
import jcuda.driver.CUstream;

/**
 * Buffers over device memory that the caller owns, at any offset in its allocation.
 *
 * <p>Each buffer names the stream on which the caller uses the memory. An operation waits for the work that was queued
 * on that stream before the call, and when the operation is complete its result can be used on any stream. Memory and
 * stream must belong to the device's primary context, as those of the CUDA runtime and of the libraries on it do.
 *
 * <p>The stream has to exist whenever the buffer is given to an ordinary call or to {@code copyTo}. CUDA leaves the use of a
 * destroyed stream undefined, so that cannot be checked. While it is being captured into a graph, those calls throw
 * {@link IllegalStateException}.
 */
public final class CudaBuffers {
    private CudaBuffers() {}

    /**
     * Wraps {@code count} elements. Peers never map them, so they can be freed as soon as an operation is complete, and
     * the buffer needs no closing.
     *
     * @param stream {@code new CUstream()} for the default stream
     * @throws IllegalArgumentException unless the elements are aligned and lie within one device allocation
     */
    public static CommBuffer wrap(CUdeviceptr pointer, DataType type, long count, CUstream stream) {
        return wrap(Handles.address(pointer), type, count, Handles.value(stream));
    }

    /** As {@link #wrap(CUdeviceptr, DataType, long, CUstream)}, with raw values; stream 0 is the default stream. */
    public static CommBuffer wrap(long address, DataType type, long count, long stream) {
        return Buffer.wrap(CallerMemory.of(address, type, count, stream), type);
    }

    /**
     * Wraps {@code count} elements and lets the communicator's peers map them, which saves a copy on each send. Close the
     * buffer before freeing the memory: {@code close} waits until no peer has it mapped. Memory that CUDA IPC cannot
     * share (from a pool, {@code cuMemMap} or {@code cuMemAllocManaged}) is only wrapped.
     *
     * @param stream {@code new CUstream()} for the default stream
     * @throws IllegalArgumentException unless the elements are aligned and lie within one device allocation
     */
    public static CommBuffer register(P2PComm comm, CUdeviceptr pointer, DataType type, long count, CUstream stream) {
        return register(comm, Handles.address(pointer), type, count, Handles.value(stream));
    }

    /** As {@link #register(P2PComm, CUdeviceptr, DataType, long, CUstream)}, with raw values. */
    public static CommBuffer register(P2PComm comm, long address, DataType type, long count, long stream) {
        CudaMemory memory = CallerMemory.of(address, type, count, stream);
        return memory.isExportable() ? Internals.register(comm, memory, type) : Buffer.wrap(memory, type);
    }

    /** As {@link P2PComm#onStream}, with JCuda's handle. */
    public static StreamOrdered onStream(P2PComm comm, CUstream stream) {
        return comm.onStream(Handles.value(stream));
    }

    /**
     * Returns where a device buffer begins, for the caller's own kernels and copies. From then on, operations on memory
     * from {@code allocate} wait for the default stream.
     */
    public static CUdeviceptr pointer(CommBuffer buffer) {
        Buffer checked = (Buffer) buffer;
        checked.requireOpen("given");
        if (checked.parts() != null || !(checked.memory().device() instanceof CudaMemory memory)) {
            throw new IllegalArgumentException("a buffer of " + buffer + " has no device pointer");
        }
        memory.exposeToCaller();
        return Handles.pointer(checked.memory().address());
    }
}
