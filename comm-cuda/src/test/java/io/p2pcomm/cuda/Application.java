package io.p2pcomm.cuda;

import static jcuda.driver.JCudaDriver.*;
import static jcuda.driver.JCudaDriver.cuMemAllocAsync;
import static org.junit.jupiter.api.Assertions.assertEquals;

import io.p2pcomm.Device;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.Deque;
import jcuda.Pointer;
import jcuda.driver.CUcontext;
import jcuda.driver.CUdevice;
import jcuda.driver.CUdeviceptr;
import jcuda.driver.CUmemAttach_flags;
import jcuda.driver.CUstream;
import jcuda.driver.CUstream_flags;

/** A user's side of things, in plain JCuda: the primary context made current, a stream, and memory of their own. */
final class Application implements AutoCloseable {
    final CUstream stream = new CUstream();

    /** Long enough that a library which does not wait for the stream is sure to come first. */
    private static final Duration DELAY = Duration.ofMillis(20);

    private static final long SLAB_BYTES = 2 << 20;

    private final CUdevice device = new CUdevice();
    private final Deque<CUdeviceptr> allocations = new ArrayDeque<>();

    private LongWork longWork;
    private CUdeviceptr slab;
    private long carved;

    Application(Device gpu) {
        CUcontext context = new CUcontext();
        ok(cuDeviceGet(device, gpu.ordinal()));
        ok(cuDevicePrimaryCtxRetain(context, device));
        ok(cuCtxPushCurrent(context));
        ok(cuStreamCreate(stream, CUstream_flags.CU_STREAM_NON_BLOCKING));
    }

    static void ok(int result) {
        assertEquals(0, result, "a driver call's result");
    }

    CUdeviceptr allocate(long bytes) {
        allocations.push(new CUdeviceptr());
        ok(cuMemAlloc(allocations.peek(), bytes));
        return allocations.peek();
    }

    /** As a caching allocator does it, many small tensors share an allocation. */
    CUdeviceptr carve(long bytes) {
        if (slab == null || carved + bytes > SLAB_BYTES) {
            slab = allocate(Math.max(bytes, SLAB_BYTES));
            carved = 0;
        }
        CUdeviceptr part = slab.withByteOffset(carved);
        carved += Math.ceilDiv(bytes, 256) * 256;
        return part;
    }

    /** Memory that CUDA IPC cannot share. */
    CUdeviceptr allocateManaged(long bytes) {
        allocations.push(new CUdeviceptr());
        ok(cuMemAllocManaged(allocations.peek(), bytes, CUmemAttach_flags.CU_MEM_ATTACH_GLOBAL));
        return allocations.peek();
    }

    void freeLatest() {
        ok(cuMemFree(allocations.pop()));
    }

    /** Pool memory, which has no IPC handle and which only its own GPU can reach. */
    CUdeviceptr allocateFromPool(long bytes) {
        allocations.push(new CUdeviceptr());
        ok(cuMemAllocAsync(allocations.peek(), bytes, stream));
        return allocations.peek();
    }

    /** Queues a kernel that runs for so long. */
    void keepBusy(CUstream on, Duration time) {
        if (longWork == null) {
            longWork = new LongWork();
        }
        longWork.queue(on, time);
    }

    /** Returns with the work still queued, behind a kernel that lasts. */
    void fill(CUdeviceptr memory, int value, long bytes) {
        keepBusy(stream, DELAY);
        ok(cuMemsetD8Async(memory, (byte) value, bytes, stream));
    }

    void fillOnDefaultStream(CUdeviceptr memory, int value, long bytes) {
        keepBusy(new CUstream(), DELAY);
        ok(cuMemsetD8Async(memory, (byte) value, bytes, new CUstream()));
    }

    byte[] read(CUdeviceptr memory, int bytes) {
        byte[] values = new byte[bytes];
        ok(cuStreamSynchronize(stream));
        ok(cuMemcpyDtoH(Pointer.to(values), memory, bytes));
        return values;
    }

    @Override
    public void close() {
        ok(cuStreamSynchronize(stream));
        if (longWork != null) {
            longWork.close();
        }
        while (!allocations.isEmpty()) {
            freeLatest();
        }
        ok(cuStreamDestroy(stream));
        ok(cuCtxPopCurrent(new CUcontext()));
        ok(cuDevicePrimaryCtxRelease(device));
    }
}
