package io.p2pcomm.cuda;

import static io.p2pcomm.cuda.Application.ok;
import static jcuda.driver.JCudaDriver.*;

import io.p2pcomm.internal.cuda.driver.Handles;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import jcuda.driver.CUdeviceptr;
import jcuda.driver.CUstream;
import jcuda.driver.CUstreamWaitValue_flags;

/** Holds an application's stream until the test lets it go, so that no test has to guess how long anything takes. */
final class Turnstile implements AutoCloseable {
    private final Arena arena = Arena.ofShared();
    private final MemorySegment flag = arena.allocate(4096, 4096);
    private final CUdeviceptr onDevice = new CUdeviceptr();
    private int holds;

    Turnstile() {
        ok(cuMemHostRegister(Handles.pointer(flag.address()), flag.byteSize(), CU_MEMHOSTREGISTER_DEVICEMAP));
        ok(cuMemHostGetDevicePointer(onDevice, Handles.pointer(flag.address()), 0));
    }

    void hold(CUstream stream) {
        ok(cuStreamWaitValue32(stream, onDevice, ++holds, CUstreamWaitValue_flags.CU_STREAM_WAIT_VALUE_GEQ));
    }

    void open() {
        ValueLayout.JAVA_INT.varHandle().setVolatile(flag, 0L, holds);
    }

    @Override
    public void close() {
        open();
        ok(cuCtxSynchronize());
        ok(cuMemHostUnregister(Handles.pointer(flag.address())));
        arena.close();
    }
}
