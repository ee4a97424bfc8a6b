package io.p2pcomm.cuda;

import static io.p2pcomm.cuda.Application.ok;

import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.time.Duration;
import jcuda.Pointer;
import jcuda.driver.CUfunction;
import jcuda.driver.CUmodule;
import jcuda.driver.CUstream;
import jcuda.driver.JCudaDriver;

/**
 * An application's kernel that keeps its stream busy for a given time, on a real GPU as on the stand-in. It belongs to
 * the context that is current when it is made, which has to be current for its other methods too.
 */
public final class LongWork implements AutoCloseable {
    private static final String PTX = """
            .version 6.0
            .target sm_50
            .address_size 64

            .visible .entry long_work(.param .u64 nanoseconds)
            {
            .reg .pred %p;
            .reg .b64 %now, %end;
            ld.param.u64 %end, [nanoseconds];
            mov.u64 %now, %globaltimer;
            add.u64 %end, %end, %now;
            SPIN:
            mov.u64 %now, %globaltimer;
            setp.lt.u64 %p, %now, %end;
            @%p bra SPIN;
            ret;
            }
            """;

    private final CUmodule module = new CUmodule();
    private final CUfunction function = new CUfunction();

    /** Direct, since JCuda would pin an array, and hold off the collector while the launch is blocked. */
    private final ByteBuffer nanoseconds = ByteBuffer.allocateDirect(Long.BYTES).order(ByteOrder.nativeOrder());

    public LongWork() {
        ok(JCudaDriver.cuModuleLoadData(module, PTX));
        ok(JCudaDriver.cuModuleGetFunction(function, module, "long_work"));
    }

    /** Returns with the work still queued. */
    public void queue(CUstream stream, Duration time) {
        Pointer arguments = Pointer.to(Pointer.to(nanoseconds.putLong(0, time.toNanos())));
        ok(JCudaDriver.cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, stream, arguments, null));
    }

    /** Waits for all work on the device. */
    @Override
    public void close() {
        ok(JCudaDriver.cuCtxSynchronize());
        ok(JCudaDriver.cuModuleUnload(module));
    }
}
