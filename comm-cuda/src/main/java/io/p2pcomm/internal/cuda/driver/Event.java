package io.p2pcomm.internal.cuda.driver;

import jcuda.driver.CUevent;
import jcuda.driver.CUevent_flags;
import jcuda.driver.JCudaDriver;

/** A mark in a stream of the same context. It can be recorded again once it has been reached. */
public final class Event {
    private final Context context;
    private final CUevent handle = new CUevent();

    public Event(Context context) {
        this.context = context;
        context.check("cuEventCreate", () -> JCudaDriver.cuEventCreate(handle, CUevent_flags.CU_EVENT_DISABLE_TIMING));
    }

    public void record(Stream stream) {
        context.check("cuEventRecord", () -> JCudaDriver.cuEventRecord(handle, stream.handle()));
    }

    public boolean isReached() {
        String result = context.result(() -> JCudaDriver.cuEventQuery(handle));
        if (result.equals("CUDA_ERROR_NOT_READY")) {
            return false;
        }
        DriverCalls.check("cuEventQuery", result);
        return true;
    }

    public void await() {
        context.check("cuEventSynchronize", () -> JCudaDriver.cuEventSynchronize(handle));
    }

    public void destroy() {
        context.check("cuEventDestroy", () -> JCudaDriver.cuEventDestroy(handle));
    }
}
