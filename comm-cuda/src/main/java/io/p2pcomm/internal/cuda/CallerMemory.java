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
        Stream.refusePerThread(stream);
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
        try (Context primary = new Context(allocation.ordinal())) {
            if (allocation.context() != 0 && allocation.context() != primary.handle()) {
                throw refuse(
                        address,
                        "is not in its device's primary context; use cuDevicePrimaryCtxRetain in place of cuCtxCreate");
            }
            long left = allocation.virtual()
                    ? mappedBytesFrom(address, bytes, primary)
                    : allocation.base() + allocation.bytes() - address;
            if (bytes > left) {
                throw refuse(
                        address,
                        "has " + left + " bytes left in its allocation, but " + count + " " + type + " need " + bytes);
            }
        }
        Device device = Device.cuda(allocation.ordinal());
        long offset = address - allocation.base();
        return CudaMemory.ofCaller(device, allocation.base(), offset, bytes, stream, allocation.exportable());
    }

    /**
     * Returns how much VMM memory of one device follows an address with no gap, counting no further than {@code wanted}. A
     * tensor may span several mappings that lie end to end, as in PyTorch's expandable segments.
     */
    private static long mappedBytesFrom(long address, long wanted, Context device) {
        long end = address;
        while (end - address < wanted) {
            CudaDriver.Allocation next = CudaDriver.allocationAt(end);
            if (next == null || !next.virtual() || next.ordinal() != device.ordinal()) {
                break;
            }
            end = device.endOfMapping(end);
        }
        return end - address;
    }

    private static IllegalArgumentException refuse(long address, String reason) {
        return new IllegalArgumentException("0x" + Long.toHexString(address) + " " + reason);
    }
}
