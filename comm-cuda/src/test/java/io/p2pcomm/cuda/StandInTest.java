package io.p2pcomm.cuda;

import static io.p2pcomm.cuda.Application.ok;
import static java.lang.foreign.ValueLayout.JAVA_INT;
import static jcuda.driver.CUresult.CUDA_ERROR_INVALID_VALUE;
import static jcuda.driver.CUresult.CUDA_ERROR_NOT_READY;
import static jcuda.driver.CUresult.CUDA_ERROR_OUT_OF_MEMORY;
import static jcuda.driver.JCudaDriver.*;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.p2pcomm.Device;
import io.p2pcomm.internal.cuda.driver.Handles;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.time.Duration;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import jcuda.Pointer;
import jcuda.driver.CUcontext;
import jcuda.driver.CUdeviceptr;
import jcuda.driver.CUgraph;
import jcuda.driver.CUresult;
import jcuda.driver.CUstream;
import jcuda.driver.CUstreamCaptureMode;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;
import org.junit.jupiter.api.function.Executable;

/** The stand-in shows the faults that other tests count on it to show. */
@ExtendWith(TestDriver.class)
class StandInTest {
    private static final Duration A_WHILE = Duration.ofMillis(30);

    private final MemorySegment flags = Arena.ofAuto().allocate(4096, 4096);
    private Application app;

    /** A context is current for one thread, and JUnit gives each set-up method a thread of its own. */
    private void onDevice(Executable test) throws Throwable {
        TestDriver.assumeStandIn("as its subject");
        try (Application opened = new Application(Device.cuda(0))) {
            app = opened;
            ok(cuMemHostRegister(flag(0), flags.byteSize(), CU_MEMHOSTREGISTER_DEVICEMAP));
            try {
                test.execute();
            } finally {
                ok(cuMemHostUnregister(flag(0)));
            }
        }
    }

    private CUdeviceptr flag(int index) {
        return Handles.pointer(flags.address() + 4L * index);
    }

    private void awaitFlag(int index, int value) throws InterruptedException {
        while (flags.getAtIndex(JAVA_INT, index) != value) {
            Thread.sleep(1);
        }
    }

    @Test
    void workBehindAFlagGoesOnByItselfOnceTheFlagIsCyclicallyAtLeastTheValue() throws Throwable {
        onDevice(() -> {
            flags.setAtIndex(JAVA_INT, 0, -1);
            ok(cuStreamWaitValue32(app.stream, flag(0), 5, 0));
            ok(cuStreamWriteValue32(app.stream, flag(1), 7, 0));
            Thread.sleep(A_WHILE);
            assertEquals(0, flags.getAtIndex(JAVA_INT, 1));
            flags.setAtIndex(JAVA_INT, 0, 6);
            awaitFlag(1, 7);
        });
    }

    @Test
    void inOneHardwareQueueAWaitHoldsUpOtherStreams() throws Throwable {
        onDevice(() -> {
            TestDriver.set("STANDIN_ONE_QUEUE", "1");
            try (Application other = new Application(Device.cuda(0))) {
                ok(cuStreamWaitValue32(app.stream, flag(0), 1, 0));
                ok(cuStreamWriteValue32(other.stream, flag(1), 1, 0));
                Thread.sleep(A_WHILE);
                assertEquals(0, flags.getAtIndex(JAVA_INT, 1));
                flags.setAtIndex(JAVA_INT, 0, 1);
                awaitFlag(1, 1);
            }
        });
    }

    @Test
    void aFullQueueBlocksTheCaller() throws Throwable {
        onDevice(() -> {
            TestDriver.set("STANDIN_QUEUE_DEPTH", "2");
            ok(cuStreamWaitValue32(app.stream, flag(0), 1, 0));
            ok(cuStreamWriteValue32(app.stream, flag(1), 1, 0));
            CompletableFuture.delayedExecutor(A_WHILE.toMillis(), TimeUnit.MILLISECONDS)
                    .execute(() -> flags.setAtIndex(JAVA_INT, 0, 1));
            ok(cuStreamWriteValue32(app.stream, flag(1), 2, 0));
            assertEquals(1, flags.getAtIndex(JAVA_INT, 0));
        });
    }

    @Test
    void aFreeWaitsForLongWork() throws Throwable {
        onDevice(() -> {
            app.allocate(1);
            try (LongWork work = new LongWork()) {
                long start = System.nanoTime();
                work.queue(app.stream, A_WHILE);
                assertEquals(CUDA_ERROR_NOT_READY, cuStreamQuery(app.stream));
                app.freeLatest();
                assertTrue(System.nanoTime() - start >= A_WHILE.toNanos());
            }
        });
    }

    @Test
    void aFullDeviceRefusesMemory() throws Throwable {
        onDevice(() -> {
            TestDriver.set("STANDIN_MEMORY_MIB", "3");
            app.allocate(2 << 20);
            assertEquals(CUDA_ERROR_OUT_OF_MEMORY, cuMemAlloc(new CUdeviceptr(), 2 << 20));
        });
    }

    @Test
    void poolMemoryReachesAnotherGpuOnlyByAPeerCopy() throws Throwable {
        onDevice(() -> {
            CUdeviceptr pooled = new CUdeviceptr();
            CUcontext first = new CUcontext();
            CUcontext second = new CUcontext();
            ok(cuMemAllocAsync(pooled, 8, app.stream));
            ok(cuCtxGetCurrent(first));
            app.fill(pooled, 3, 8);
            app.read(pooled, 8);
            try (Application other = new Application(Device.cuda(1))) {
                ok(cuCtxGetCurrent(second));
                CUdeviceptr target = other.allocate(8);
                assertEquals(CUDA_ERROR_INVALID_VALUE, cuMemcpyAsync(target, pooled, 8, other.stream));
                ok(cuMemcpyPeerAsync(target, second, pooled, first, 8, other.stream));
                assertEquals(3, other.read(target, 8)[7]);
            }
            ok(cuMemFreeAsync(pooled, app.stream));
        });
    }

    @Test
    void aCopyMaySpanMappingsButNotPassTheLast() throws Throwable {
        onDevice(() -> {
            int bytes = (int) (2 * VirtualMemory.MAPPING_BYTES);
            try (VirtualMemory memory = new VirtualMemory(Device.cuda(0), 2)) {
                long[] size = new long[1];
                ok(cuMemGetAddressRange(new CUdeviceptr(), size, memory.pointer()));
                assertEquals(VirtualMemory.MAPPING_BYTES, size[0]);
                app.fill(memory.pointer(), 9, bytes);
                assertEquals(9, app.read(memory.pointer(), bytes)[bytes - 1]);
                assertEquals(
                        CUDA_ERROR_INVALID_VALUE,
                        cuMemcpyDtoH(Pointer.to(new byte[bytes + 1]), memory.pointer(), bytes + 1));
            }
        });
    }

    @Test
    void anAllocationDuringACaptureFailsAndSpoilsIt() throws Throwable {
        onDevice(() -> {
            int[] status = new int[1];
            ok(cuStreamBeginCapture(app.stream, CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_GLOBAL));
            ok(cuStreamIsCapturing(app.stream, status));
            assertEquals(1, status[0]);
            ok(cuStreamIsCapturing(new CUstream(), status));
            assertEquals(0, status[0]);
            assertEquals(CUresult.CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, cuMemAlloc(new CUdeviceptr(), 1));
            assertEquals(CUresult.CUDA_ERROR_STREAM_CAPTURE_INVALIDATED, cuStreamEndCapture(app.stream, new CUgraph()));
        });
    }
}
