package io.p2pcomm.internal.kit.program;

import static java.lang.foreign.ValueLayout.JAVA_INT;
import static jcuda.driver.JCudaDriver.cuCtxSetCurrent;
import static jcuda.driver.JCudaDriver.cuEventQuery;
import static jcuda.driver.JCudaDriver.cuMemFree;
import static jcuda.driver.JCudaDriver.cuMemHostUnregister;
import static jcuda.driver.JCudaDriver.cuMemcpyAsync;
import static jcuda.driver.JCudaDriver.cuModuleLoadData;
import static jcuda.driver.JCudaDriver.cuStreamSynchronize;
import static jcuda.driver.JCudaDriver.cuStreamWaitValue32;

import io.p2pcomm.internal.cli.bench.Stopwatch;
import io.p2pcomm.internal.cuda.driver.Handles;
import io.p2pcomm.internal.kit.report.Finding;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.time.Duration;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import jcuda.driver.CUcontext;
import jcuda.driver.CUdeviceptr;
import jcuda.driver.CUevent;
import jcuda.driver.CUmodule;
import jcuda.driver.CUstream;
import jcuda.driver.CUstreamWaitValue_flags;

/**
 * Finds out which calls wait for another stream's work, and whether other threads' calls wait with them. The work is a
 * wait for a flag, which the main thread raises after a fixed time and with no call to the driver.
 */
public final class BlockingCalls {
    private static final Duration BUSY = Duration.ofMillis(Pace.QUICK ? 40 : 200);
    private static final String TABLE = "While another stream is busy for " + BUSY.toMillis() + " ms, ms";
    private static final int PAGE_BYTES = 4096;
    private static final long BYTES = 2 << 20;

    private final CUcontext context = RawCuda.enter(0);
    private final MemorySegment flag = Arena.global().allocate(PAGE_BYTES, PAGE_BYTES);
    private final CUdeviceptr flagOnDevice = RawCuda.mapToDevice(Handles.pointer(flag.address()), PAGE_BYTES);
    private final CUstream busy = RawCuda.stream();
    private final CUstream free = RawCuda.stream();
    private final CUevent event = RawCuda.event();
    private final CUdeviceptr device = RawCuda.allocate(BYTES);
    private int raised;

    private BlockingCalls() {}

    public static void main(String[] arguments) throws InterruptedException {
        RawCuda.start();
        if (RawCuda.hasStreamMemoryOperations()) {
            new BlockingCalls().measureAll();
        } else {
            Finding.unable("the driver has no cuStreamWaitValue32");
        }
    }

    private void measureAll() throws InterruptedException {
        CUdeviceptr allocated = RawCuda.allocate(BYTES);
        CUdeviceptr pinned = RawCuda.pinned(BYTES);
        // The driver prepares for a kind of copy at its first use, which is not what is asked here.
        copyAndWait();
        measure("cuMemAlloc", () -> RawCuda.allocate(BYTES));
        measure("cuMemFree", () -> cuMemFree(allocated));
        measure("cuMemHostRegister", () -> RawCuda.pinned(BYTES));
        measure("cuMemHostUnregister", () -> cuMemHostUnregister(pinned));
        measure("cuStreamCreate", RawCuda::stream);
        if (RawCuda.emptyKernel(free).isPresent()) {
            measure("cuModuleLoadData", () -> cuModuleLoadData(new CUmodule(), RawCuda.EMPTY_KERNEL));
            measure(
                    "Loading a kernel and launching it",
                    () -> RawCuda.emptyKernel(free).orElseThrow().run());
        }
    }

    private void measure(String name, Runnable call) throws InterruptedException {
        cuStreamWaitValue32(busy, flagOnDevice, ++raised, CUstreamWaitValue_flags.CU_STREAM_WAIT_VALUE_GEQ);
        Map<String, CompletableFuture<Long>> nanos = new LinkedHashMap<>();
        nanos.put("The call", onItsOwnThread(call));
        Thread.sleep(BUSY.dividedBy(4));
        nanos.put("cuEventQuery meanwhile", onItsOwnThread(() -> cuEventQuery(event)));
        nanos.put("A copy on a free stream meanwhile", onItsOwnThread(this::copyAndWait));
        Thread.sleep(BUSY.dividedBy(4).multipliedBy(3));
        JAVA_INT.varHandle().setVolatile(flag, 0L, raised);
        nanos.forEach((column, time) -> Finding.figure(TABLE, name, column, time.join() / 1e6));
        cuStreamSynchronize(busy);
    }

    private void copyAndWait() {
        cuMemcpyAsync(device.withByteOffset(BYTES / 2), device, 8, free);
        cuStreamSynchronize(free);
    }

    private CompletableFuture<Long> onItsOwnThread(Runnable call) {
        return CompletableFuture.supplyAsync(
                () -> {
                    cuCtxSetCurrent(context);
                    return Stopwatch.nanos(call);
                },
                Thread.ofPlatform()::start);
    }
}
