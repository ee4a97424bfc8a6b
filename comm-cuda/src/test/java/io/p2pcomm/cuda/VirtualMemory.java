package io.p2pcomm.cuda;

import static io.p2pcomm.cuda.Application.ok;
import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import io.p2pcomm.Device;
import io.p2pcomm.internal.cuda.driver.Handles;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.stream.IntStream;
import jcuda.driver.CUdeviceptr;
import jcuda.driver.CUmemAccess_flags;
import jcuda.driver.CUmemAllocationType;
import jcuda.driver.CUmemLocationType;
import jcuda.driver.JCudaDriver;

/**
 * VMM mappings that only their own GPU can reach, as a caching allocator's expandable segment has them. The calls that take
 * a structure go round JCuda 12.6, which fills some of their fields from the wrong object and leaves others unset.
 */
public final class VirtualMemory implements AutoCloseable {
    public static final long MAPPING_BYTES = 2 << 20;

    private final CUdeviceptr base = new CUdeviceptr();
    private final long reservedBytes;
    private final int[] mapped;

    /** So many mappings end to end, at the start of a reservation that has room for one more. */
    public VirtualMemory(Device gpu, int mappings) {
        this(gpu, mappings + 1, IntStream.range(0, mappings).toArray());
    }

    /** A reservation with room for so many mappings, and with memory in the given places. */
    public VirtualMemory(Device gpu, int places, int[] mapped) {
        this.reservedBytes = places * MAPPING_BYTES;
        this.mapped = mapped;
        ok(JCudaDriver.cuMemAddressReserve(base, reservedBytes, 0, new CUdeviceptr(), 0));
        try (Arena arena = Arena.ofConfined()) {
            int onDevice = CUmemLocationType.CU_MEM_LOCATION_TYPE_DEVICE;
            int pinned = CUmemAllocationType.CU_MEM_ALLOCATION_TYPE_PINNED;
            int readWrite = CUmemAccess_flags.CU_MEM_ACCESS_FLAGS_PROT_READWRITE;
            // A CUmemAllocationProp, with no handle types, metadata or flags; and a CUmemAccessDesc.
            MemorySegment properties = arena.allocateFrom(JAVA_INT, pinned, 0, onDevice, gpu.ordinal(), 0, 0, 0, 0);
            MemorySegment access = arena.allocateFrom(JAVA_INT, onDevice, gpu.ordinal(), readWrite);
            MemorySegment physical = arena.allocate(JAVA_LONG);
            for (int place : mapped) {
                long address = Handles.address(base) + place * MAPPING_BYTES;
                ok(TestDriver.call("cuMemCreate", physical.address(), MAPPING_BYTES, properties.address(), 0));
                ok(TestDriver.call("cuMemMap", address, MAPPING_BYTES, 0, physical.get(JAVA_LONG, 0), 0));
                ok(TestDriver.call("cuMemRelease", physical.get(JAVA_LONG, 0)));
                ok(TestDriver.call("cuMemSetAccess", address, MAPPING_BYTES, access.address(), 1));
            }
        }
    }

    public CUdeviceptr pointer() {
        return base;
    }

    @Override
    public void close() {
        for (int place : mapped) {
            ok(JCudaDriver.cuMemUnmap(base.withByteOffset(place * MAPPING_BYTES), MAPPING_BYTES));
        }
        ok(JCudaDriver.cuMemAddressFree(base, reservedBytes));
    }
}
