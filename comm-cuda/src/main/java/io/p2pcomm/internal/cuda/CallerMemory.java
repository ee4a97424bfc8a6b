package io.p2pcomm.internal.cuda;

import io.p2pcomm.DataType;
import io.p2pcomm.Device;
import io.p2pcomm.internal.cuda.driver.Context;
import io.p2pcomm.internal.cuda.driver.CudaDriver;
import io.p2pcomm.internal.cuda.driver.Stream;
import io.p2pcomm.internal.memory.Buffer;

/** Checks what a caller says is device memory, since a wrong pointer would otherwise end the whole context later. */
public final class CallerMemory {
    private CallerMemory() {}

    public static CudaMemory of(long address, DataType type, long count, long stream) {
        long bytes = Buffer.byteSize(type, count);
        if (stream == Stream.PER_THREAD) {
            throw new IllegalArgumentException(
                    "CU_STREAM_PER_THREAD is a different stream on each thread; give one from cuStreamCreate");
        }
        CudaDriver.start();
        CudaDriver.Allocation allocation = CudaDriver.allocationAt(address);
        if (allocation == null && bytes == 0) {
            // The last of several shares can be empty, and then begins just past the allocation.
            allocation = CudaDriver.allocationAt(address - 1);
        }
        if (allocation == null) {
            throw refuse(address, "is not device memory, or has been freed");
        }
        if (address % type.byteSize() != 0) {
            throw refuse(address, "is not aligned to the " + type.byteSize() + " bytes of a " + type);
        }
        long offset = address - allocation.base();
        long left = allocation.bytes() - offset;
        if (bytes > left) {
            throw refuse(
                    address,
                    "has " + left + " bytes left in its allocation, but " + count + " " + type + " need " + bytes);
        }
        try (Context primary = new Context(allocation.ordinal())) {
            if (allocation.context() != 0 && allocation.context() != primary.handle()) {
                throw refuse(
                        address,
                        "is not in its device's primary context; use cuDevicePrimaryCtxRetain in place of cuCtxCreate");
            }
        }
        Device device = Device.cuda(allocation.ordinal());
        return CudaMemory.ofCaller(device, allocation.base(), offset, bytes, stream, allocation.exportable());
    }

    private static IllegalArgumentException refuse(long address, String reason) {
        return new IllegalArgumentException("0x" + Long.toHexString(address) + " " + reason);
    }
}
