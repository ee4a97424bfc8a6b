package io.p2pcomm.cuda;

import static io.p2pcomm.cuda.Application.ok;
import static java.lang.foreign.ValueLayout.ADDRESS;
import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import io.p2pcomm.Device;
import io.p2pcomm.internal.cuda.driver.Handles;
import java.lang.foreign.Arena;
import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.Linker;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.SymbolLookup;
import jcuda.driver.CUdeviceptr;
import jcuda.driver.CUmemAccess_flags;
import jcuda.driver.CUmemAllocationProp;
import jcuda.driver.CUmemAllocationType;
import jcuda.driver.CUmemGenericAllocationHandle;
import jcuda.driver.CUmemLocation;
import jcuda.driver.CUmemLocationType;
import jcuda.driver.JCudaDriver;

/** Adjacent VMM mappings that only their own GPU can reach, as a caching allocator's expandable segment has them. */
public final class VirtualMemory implements AutoCloseable {
    public static final long MAPPING_BYTES = 2 << 20;

    private final CUdeviceptr base = new CUdeviceptr();
    private final long bytes;

    public VirtualMemory(Device gpu, int mappings) {
        bytes = mappings * MAPPING_BYTES;
        CUmemLocation location = new CUmemLocation();
        location.type = CUmemLocationType.CU_MEM_LOCATION_TYPE_DEVICE;
        location.id = gpu.ordinal();
        CUmemAllocationProp properties = new CUmemAllocationProp();
        properties.type = CUmemAllocationType.CU_MEM_ALLOCATION_TYPE_PINNED;
        properties.location = location;
        ok(JCudaDriver.cuMemAddressReserve(base, bytes, 0, new CUdeviceptr(), 0));
        for (long offset = 0; offset < bytes; offset += MAPPING_BYTES) {
            CUmemGenericAllocationHandle physical = new CUmemGenericAllocationHandle();
            ok(JCudaDriver.cuMemCreate(physical, MAPPING_BYTES, properties, 0));
            ok(JCudaDriver.cuMemMap(base.withByteOffset(offset), MAPPING_BYTES, 0, physical, 0));
            ok(JCudaDriver.cuMemRelease(physical));
        }
        ok(grantAccess(location));
    }

    /** Goes round JCuda 12.6, whose {@code cuMemSetAccess} reads the location from the wrong object. */
    private int grantAccess(CUmemLocation location) {
        try (Arena arena = Arena.ofConfined()) {
            int readWrite = CUmemAccess_flags.CU_MEM_ACCESS_FLAGS_PROT_READWRITE;
            MemorySegment access = arena.allocateFrom(JAVA_INT, location.type, location.id, readWrite);
            return (int) Linker.nativeLinker()
                    .downcallHandle(
                            SymbolLookup.libraryLookup("libcuda.so.1", arena).findOrThrow("cuMemSetAccess"),
                            FunctionDescriptor.of(JAVA_INT, JAVA_LONG, JAVA_LONG, ADDRESS, JAVA_LONG))
                    .invokeExact(Handles.address(base), bytes, access, 1L);
        } catch (Throwable e) {
            throw new IllegalStateException("cuMemSetAccess", e);
        }
    }

    public CUdeviceptr pointer() {
        return base;
    }

    @Override
    public void close() {
        ok(JCudaDriver.cuMemUnmap(base, bytes));
        ok(JCudaDriver.cuMemAddressFree(base, bytes));
    }
}
