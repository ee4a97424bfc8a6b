package io.p2pcomm.internal.cuda.driver;

import static java.lang.foreign.ValueLayout.JAVA_LONG;

import io.p2pcomm.CommException;
import io.p2pcomm.internal.device.NoGpuException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.HexFormat;
import java.util.OptionalLong;
import jcuda.driver.CUdevice;
import jcuda.driver.CUdevice_attribute;
import jcuda.driver.CUmemorytype;
import jcuda.driver.CUpointer_attribute;
import jcuda.driver.CUresult;
import jcuda.driver.CUuuid;
import jcuda.driver.JCudaDriver;
import org.jspecify.annotations.Nullable;

/** The driver's calls that need no context. {@link #start} comes before any other use of this package. */
public final class CudaDriver {
    private CudaDriver() {}

    /**
     * A device allocation, by whomever it was made.
     *
     * @param context the handle of its context; 0 for pool and VMM memory, which has none
     * @param exportable whether CUDA IPC can share it, which rules out pool, VMM and managed memory
     * @param virtual whether it is VMM memory, whose range is a reservation that may be mapped only in parts
     */
    public record Allocation(int ordinal, long context, long base, long bytes, boolean exportable, boolean virtual) {}

    /** Loads and initialises the driver, if that is still to do, and returns the number of devices: at least 1. */
    public static int start() {
        NativeLibrary.load();
        String result = DriverCalls.result(() -> JCudaDriver.cuInit(0));
        int[] count = new int[1];
        if (!result.equals("CUDA_ERROR_NO_DEVICE")) {
            DriverCalls.check("cuInit", result);
            DriverCalls.check("cuDeviceGetCount", () -> JCudaDriver.cuDeviceGetCount(count));
        }
        if (count[0] == 0) {
            throw new NoGpuException("no CUDA device");
        }
        return count[0];
    }

    /** The newest CUDA version that the driver supports, such as "12.6". */
    public static String version() {
        int[] version = new int[1];
        DriverCalls.check("cuDriverGetVersion", () -> JCudaDriver.cuDriverGetVersion(version));
        return version[0] / 1000 + "." + version[0] % 1000 / 10;
    }

    public static String deviceName(int ordinal) {
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment name = arena.allocate(256);
            // A CUdevice is its ordinal.
            DriverCalls.check(
                    DriverFunction.GET_DEVICE_NAME.symbol,
                    () -> DriverFunction.GET_DEVICE_NAME.call(name.address(), name.byteSize() - 1, ordinal));
            return name.getString(0);
        }
    }

    public static String deviceId(int ordinal) {
        CUdevice device = device(ordinal);
        CUuuid uuid = new CUuuid();
        DriverCalls.check("cuDeviceGetUuid", () -> JCudaDriver.cuDeviceGetUuid(uuid, device));
        return HexFormat.of().formatHex(uuid.bytes);
    }

    /** Whether anything in this process holds the device's primary context. */
    public static boolean hasContext(int ordinal) {
        CUdevice device = device(ordinal);
        int[] active = new int[1];
        DriverCalls.check(
                "cuDevicePrimaryCtxGetState", () -> JCudaDriver.cuDevicePrimaryCtxGetState(device, new int[1], active));
        return active[0] != 0;
    }

    public static int multiprocessors(int ordinal) {
        CUdevice device = device(ordinal);
        int[] count = new int[1];
        int attribute = CUdevice_attribute.CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT;
        DriverCalls.check("cuDeviceGetAttribute", () -> JCudaDriver.cuDeviceGetAttribute(count, attribute, device));
        return count[0];
    }

    /** Returns the allocation that holds an address, or null if there is no device memory behind it. */
    public static @Nullable Allocation allocationAt(long address) {
        if (optional(address, CUpointer_attribute.CU_POINTER_ATTRIBUTE_MEMORY_TYPE)
                != CUmemorytype.CU_MEMORYTYPE_DEVICE) {
            return null;
        }
        long context = optional(address, CUpointer_attribute.CU_POINTER_ATTRIBUTE_CONTEXT);
        boolean exportable =
                optional(address, CUpointer_attribute.CU_POINTER_ATTRIBUTE_IS_LEGACY_CUDA_IPC_CAPABLE) != 0;
        boolean virtual = !exportable
                && optional(address, CUpointer_attribute.CU_POINTER_ATTRIBUTE_IS_MANAGED) == 0
                && context == 0
                && optional(address, CUpointer_attribute.CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE) == 0;
        if (virtual && optional(address, CUpointer_attribute.CU_POINTER_ATTRIBUTE_MAPPED) == 0) {
            return null;
        }
        return new Allocation(
                (int) required(address, CUpointer_attribute.CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL),
                context,
                required(address, CUpointer_attribute.CU_POINTER_ATTRIBUTE_RANGE_START_ADDR),
                required(address, CUpointer_attribute.CU_POINTER_ATTRIBUTE_RANGE_SIZE),
                exportable,
                virtual);
    }

    /** Zero where the driver has no answer. */
    private static long optional(long address, int attribute) {
        return attribute(address, attribute).orElse(0);
    }

    private static long required(long address, int attribute) {
        return attribute(address, attribute)
                .orElseThrow(() -> new CommException(
                        "the driver has no pointer attribute " + attribute + " for 0x" + Long.toHexString(address)));
    }

    /** Attributes are 1, 4 or 8 bytes wide; a zeroed little-endian long reads them all. */
    private static OptionalLong attribute(long address, int attribute) {
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment value = arena.allocate(JAVA_LONG);
            int result = DriverFunction.GET_POINTER_ATTRIBUTE.call(value.address(), attribute, address);
            return result == CUresult.CUDA_SUCCESS ? OptionalLong.of(value.get(JAVA_LONG, 0)) : OptionalLong.empty();
        }
    }

    static CUdevice device(int ordinal) {
        CUdevice device = new CUdevice();
        DriverCalls.check("cuDeviceGet", () -> JCudaDriver.cuDeviceGet(device, ordinal));
        return device;
    }
}
