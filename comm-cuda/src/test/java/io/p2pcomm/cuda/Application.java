package io.p2pcomm.cuda;

import static jcuda.driver.JCudaDriver.*;
import static org.junit.jupiter.api.Assertions.assertEquals;

import io.p2pcomm.Device;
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

    private final CUdevice device = new CUdevice();
    private final Deque<CUdeviceptr> allocations = new ArrayDeque<>();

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

    /** Memory that CUDA IPC cannot share. */
    CUdeviceptr allocateManaged(long bytes) {
        allocations.push(new CUdeviceptr());
        ok(cuMemAllocManaged(allocations.peek(), bytes, CUmemAttach_flags.CU_MEM_ATTACH_GLOBAL));
        return allocations.peek();
    }

    void freeLatest() {
        ok(cuMemFree(allocations.pop()));
    }

    /** Returns with the work still queued. */
    void fill(CUdeviceptr memory, int value, long bytes) {
        ok(cuMemsetD8Async(memory, (byte) value, bytes, stream));
    }

    static void fillOnDefaultStream(CUdeviceptr memory, int value, long bytes) {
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
        while (!allocations.isEmpty()) {
            freeLatest();
        }
        ok(cuStreamDestroy(stream));
        ok(cuCtxPopCurrent(new CUcontext()));
        ok(cuDevicePrimaryCtxRelease(device));
    }
}
