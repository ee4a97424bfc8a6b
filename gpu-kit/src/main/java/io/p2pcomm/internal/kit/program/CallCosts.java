package io.p2pcomm.internal.kit.program;

import static jcuda.driver.JCudaDriver.cuCtxGetCurrent;
import static jcuda.driver.JCudaDriver.cuCtxPopCurrent;
import static jcuda.driver.JCudaDriver.cuCtxPushCurrent;
import static jcuda.driver.JCudaDriver.cuEventDestroy;
import static jcuda.driver.JCudaDriver.cuEventQuery;
import static jcuda.driver.JCudaDriver.cuEventRecord;
import static jcuda.driver.JCudaDriver.cuEventSynchronize;
import static jcuda.driver.JCudaDriver.cuIpcGetMemHandle;
import static jcuda.driver.JCudaDriver.cuMemFree;
import static jcuda.driver.JCudaDriver.cuMemGetInfo;
import static jcuda.driver.JCudaDriver.cuMemHostRegister;
import static jcuda.driver.JCudaDriver.cuMemHostUnregister;
import static jcuda.driver.JCudaDriver.cuMemcpyAsync;
import static jcuda.driver.JCudaDriver.cuMemcpyDtoHAsync;
import static jcuda.driver.JCudaDriver.cuMemcpyHtoDAsync;
import static jcuda.driver.JCudaDriver.cuModuleLoadData;
import static jcuda.driver.JCudaDriver.cuModuleUnload;
import static jcuda.driver.JCudaDriver.cuPointerGetAttribute;
import static jcuda.driver.JCudaDriver.cuStreamDestroy;
import static jcuda.driver.JCudaDriver.cuStreamQuery;
import static jcuda.driver.JCudaDriver.cuStreamSynchronize;
import static jcuda.driver.JCudaDriver.cuStreamWaitEvent;
import static jcuda.driver.JCudaDriver.cuStreamWaitValue32;
import static jcuda.driver.JCudaDriver.cuStreamWriteValue32;

import io.p2pcomm.internal.cli.bench.Stopwatch;
import io.p2pcomm.internal.kit.report.Finding;
import java.util.List;
import jcuda.Pointer;
import jcuda.driver.CUcontext;
import jcuda.driver.CUdeviceptr;
import jcuda.driver.CUevent;
import jcuda.driver.CUipcMemHandle;
import jcuda.driver.CUmodule;
import jcuda.driver.CUpointer_attribute;
import jcuda.driver.CUstream;
import jcuda.driver.CUstreamWaitValue_flags;
import jcuda.driver.JCudaDriver;

/** Times each driver call that the library makes, through JCuda, on an idle GPU. */
public final class CallCosts {
    private static final String TABLE = "Driver call, µs";
    private static final String HOST = "On the host";
    private static final long MIB = 1 << 20;

    /** So few calls never fill the driver's queue, which would make the host wait for the device. */
    private static final int BURST = 64;

    private final CUstream stream = RawCuda.stream();
    private final CUevent event = RawCuda.event();
    private final CUdeviceptr device = RawCuda.allocate(2 * MIB);

    private CallCosts() {}

    public static void main(String[] arguments) {
        once("Loading JCuda and cuInit", RawCuda::start);
        once("cuDevicePrimaryCtxRetain, the first", () -> RawCuda.enter(0));
        CallCosts costs = new CallCosts();
        costs.queries();
        costs.queuedWork();
        costs.resources();
    }

    private void queries() {
        CUcontext context = RawCuda.enter(0);
        CUcontext other = new CUcontext();
        Pointer value = Pointer.to(new long[1]);
        time("cuCtxGetCurrent", () -> cuCtxGetCurrent(other));
        time("cuCtxPushCurrent and cuCtxPopCurrent", () -> {
            cuCtxPushCurrent(context);
            cuCtxPopCurrent(other);
        });
        time(
                "cuPointerGetAttribute",
                () -> cuPointerGetAttribute(value, CUpointer_attribute.CU_POINTER_ATTRIBUTE_MEMORY_TYPE, device));
        time("cuMemGetInfo", () -> cuMemGetInfo(new long[1], new long[1]));
        cuEventRecord(event, stream);
        cuEventSynchronize(event);
        time("cuEventQuery, reached", () -> cuEventQuery(event));
        time("cuStreamQuery, idle", () -> cuStreamQuery(stream));
        time("cuStreamSynchronize, idle", () -> cuStreamSynchronize(stream));
    }

    private void queuedWork() {
        CUdeviceptr pinned = RawCuda.pinned(MIB);
        CUdeviceptr pageable = RawCuda.pageable(MIB);
        CUdeviceptr target = device.withByteOffset(MIB);
        queued("cuEventRecord", () -> cuEventRecord(event, stream));
        queued("cuStreamWaitEvent", () -> cuStreamWaitEvent(stream, event, 0));
        queued("cuMemcpyAsync, 8 B on the device", () -> cuMemcpyAsync(target, device, 8, stream));
        queued("cuMemcpyHtoDAsync, 8 B pinned", () -> cuMemcpyHtoDAsync(device, pinned, 8, stream));
        queued("cuMemcpyDtoHAsync, 8 B pinned", () -> cuMemcpyDtoHAsync(pinned, device, 8, stream));
        queued("cuMemcpyHtoDAsync, 8 B pageable", () -> cuMemcpyHtoDAsync(device, pageable, 8, stream));
        queued("cuMemcpyDtoHAsync, 8 B pageable", () -> cuMemcpyDtoHAsync(pageable, device, 8, stream));
        RawCuda.emptyKernel(stream).ifPresent(launch -> {
            queued("cuLaunchKernel, empty", launch);
            time("cuModuleLoadData and cuModuleUnload, PTX seen before", () -> {
                CUmodule module = new CUmodule();
                cuModuleLoadData(module, RawCuda.EMPTY_KERNEL);
                cuModuleUnload(module);
            });
        });
        if (RawCuda.hasStreamMemoryOperations()) {
            CUdeviceptr flag = RawCuda.mapToDevice(RawCuda.pageable(MIB), MIB);
            int atLeast = CUstreamWaitValue_flags.CU_STREAM_WAIT_VALUE_GEQ;
            queued("cuStreamWriteValue32, pinned", () -> cuStreamWriteValue32(stream, flag, 1, 0));
            queued("cuStreamWaitValue32, pinned and reached", () -> cuStreamWaitValue32(stream, flag, 1, atLeast));
        }
    }

    private void resources() {
        time("cuEventCreate and cuEventDestroy", () -> cuEventDestroy(RawCuda.event()));
        time("cuStreamCreate and cuStreamDestroy", () -> cuStreamDestroy(RawCuda.stream()));
        time("cuIpcGetMemHandle", () -> cuIpcGetMemHandle(new CUipcMemHandle(), device));
        for (long bytes : Pace.QUICK ? List.of(2 * MIB) : List.of(2 * MIB, 64 * MIB)) {
            time("cuMemAlloc and cuMemFree, " + Finding.size(bytes), () -> cuMemFree(RawCuda.allocate(bytes)));
            CUdeviceptr host = RawCuda.pageable(bytes);
            time("cuMemHostRegister and cuMemHostUnregister, " + Finding.size(bytes), () -> {
                cuMemHostRegister(host, bytes, JCudaDriver.CU_MEMHOSTREGISTER_PORTABLE);
                cuMemHostUnregister(host);
            });
        }
    }

    private static void once(String name, Runnable call) {
        Finding.figure(TABLE, name, HOST, Stopwatch.nanos(call) / 1e3);
    }

    private static void time(String name, Runnable call) {
        Finding.figure(TABLE, name, HOST, Pace.WATCH.micros(Stopwatch.alone(call)));
    }

    /** For a call that only adds to the stream: what it costs the host, and how soon the host can know it done. */
    private void queued(String name, Runnable call) {
        Finding.figure(TABLE, name, HOST, Pace.WATCH.micros(calls -> {
            long nanos = 0;
            for (int left = calls; left > 0; left -= BURST) {
                int burst = Math.min(left, BURST);
                nanos += Stopwatch.nanos(() -> Stopwatch.repeat(burst, call));
                cuStreamSynchronize(stream);
            }
            return nanos;
        }));
        Finding.figure(TABLE, name, "Until cuStreamSynchronize returns", Pace.WATCH.micros(Stopwatch.alone(() -> {
            call.run();
            cuStreamSynchronize(stream);
        })));
    }
}
