package io.p2pcomm.internal.kit.program;

import static jcuda.driver.JCudaDriver.cuCtxSetCurrent;
import static jcuda.driver.JCudaDriver.cuDeviceGet;
import static jcuda.driver.JCudaDriver.cuDeviceGetCount;
import static jcuda.driver.JCudaDriver.cuDevicePrimaryCtxRetain;
import static jcuda.driver.JCudaDriver.cuEventCreate;
import static jcuda.driver.JCudaDriver.cuLaunchKernel;
import static jcuda.driver.JCudaDriver.cuMemAlloc;
import static jcuda.driver.JCudaDriver.cuMemHostRegister;
import static jcuda.driver.JCudaDriver.cuModuleGetFunction;
import static jcuda.driver.JCudaDriver.cuModuleLoadData;
import static jcuda.driver.JCudaDriver.cuStreamCreate;

import io.p2pcomm.internal.cuda.driver.CudaDriver;
import io.p2pcomm.internal.cuda.driver.Handles;
import io.p2pcomm.internal.kit.report.Finding;
import java.lang.foreign.Arena;
import java.lang.foreign.SymbolLookup;
import java.util.Optional;
import jcuda.CudaException;
import jcuda.Pointer;
import jcuda.driver.CUcontext;
import jcuda.driver.CUdevice;
import jcuda.driver.CUdeviceptr;
import jcuda.driver.CUevent;
import jcuda.driver.CUevent_flags;
import jcuda.driver.CUfunction;
import jcuda.driver.CUmodule;
import jcuda.driver.CUstream;
import jcuda.driver.CUstream_flags;
import jcuda.driver.JCudaDriver;

/**
 * The driver as an application sees it, with none of the library in between. Errors are JCuda's exceptions, and what
 * these methods create lasts until the program ends.
 */
final class RawCuda {
    static final String EMPTY_KERNEL = """
            .version 7.0
            .target sm_50
            .address_size 64
            .visible .entry nothing(.param .u64 unused)
            {
            ret;
            }
            """;

    private static final int PAGE_BYTES = 4096;

    private RawCuda() {}

    /** Loads the driver as the library does, and returns the number of GPUs. */
    static int start() {
        CudaDriver.start();
        JCudaDriver.setExceptionsEnabled(true);
        int[] count = new int[1];
        cuDeviceGetCount(count);
        return count[0];
    }

    /** JCuda ends the process if it calls a function that the driver lacks. */
    @SuppressWarnings("restricted")
    static boolean has(String function) {
        return SymbolLookup.libraryLookup("libcuda.so.1", Arena.global())
                .find(function)
                .isPresent();
    }

    static boolean hasStreamMemoryOperations() {
        return has("cuStreamWaitValue32_v2") && has("cuStreamWriteValue32_v2") && has("cuMemHostGetDevicePointer_v2");
    }

    static CUdevice device(int ordinal) {
        CUdevice device = new CUdevice();
        cuDeviceGet(device, ordinal);
        return device;
    }

    /** Makes a GPU's primary context the calling thread's. */
    static CUcontext enter(int ordinal) {
        CUcontext context = new CUcontext();
        cuDevicePrimaryCtxRetain(context, device(ordinal));
        cuCtxSetCurrent(context);
        return context;
    }

    /** Lets the current context reach another's memory directly, where the hardware can. */
    static void tryPeerAccess(CUcontext peer) {
        try {
            JCudaDriver.cuCtxEnablePeerAccess(peer, 0);
        } catch (CudaException e) {
            Finding.remark("Copies between GPUs may pass through the host: " + e.getMessage());
        }
    }

    static CUdeviceptr allocate(long bytes) {
        CUdeviceptr pointer = new CUdeviceptr();
        cuMemAlloc(pointer, bytes);
        return pointer;
    }

    static CUdeviceptr pageable(long bytes) {
        return Handles.pointer(Arena.global().allocate(bytes, PAGE_BYTES).address());
    }

    static CUdeviceptr pinned(long bytes) {
        CUdeviceptr pointer = pageable(bytes);
        cuMemHostRegister(pointer, bytes, JCudaDriver.CU_MEMHOSTREGISTER_PORTABLE);
        return pointer;
    }

    /** Pins host memory, and returns the address by which the GPU reaches it. */
    static CUdeviceptr mapToDevice(CUdeviceptr host, long bytes) {
        cuMemHostRegister(
                host, bytes, JCudaDriver.CU_MEMHOSTREGISTER_PORTABLE | JCudaDriver.CU_MEMHOSTREGISTER_DEVICEMAP);
        CUdeviceptr mapped = new CUdeviceptr();
        JCudaDriver.cuMemHostGetDevicePointer(mapped, host, 0);
        return mapped;
    }

    static CUstream stream() {
        CUstream stream = new CUstream();
        cuStreamCreate(stream, CUstream_flags.CU_STREAM_NON_BLOCKING);
        return stream;
    }

    static CUevent event() {
        CUevent event = new CUevent();
        cuEventCreate(event, CUevent_flags.CU_EVENT_DISABLE_TIMING);
        return event;
    }

    /** Returns what launches a kernel that does nothing, unless the driver loads no kernels. */
    static Optional<Runnable> emptyKernel(CUstream stream) {
        return kernel(EMPTY_KERNEL, "nothing", 0, stream);
    }

    /** The same for any kernel of one thread and one argument. */
    static Optional<Runnable> kernel(String ptx, String name, long argument, CUstream stream) {
        CUmodule module = new CUmodule();
        try {
            cuModuleLoadData(module, ptx);
        } catch (CudaException e) {
            Finding.remark("The rows with a kernel are missing, as the driver loads none: " + e.getMessage());
            return Optional.empty();
        }
        CUfunction function = new CUfunction();
        cuModuleGetFunction(function, module, name);
        Pointer arguments = Pointer.to(Pointer.to(new long[] {argument}));
        return Optional.of(() -> cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, stream, arguments, null));
    }
}
