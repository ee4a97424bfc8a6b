package io.p2pcomm.internal.cuda.driver;

import static io.p2pcomm.internal.cuda.driver.Handles.pointer;

import jcuda.driver.CUcontext;
import jcuda.driver.CUstream;
import jcuda.driver.CUstreamCaptureStatus;
import jcuda.driver.CUstream_flags;
import jcuda.driver.JCudaDriver;

/** A queue of work on one device. Every method but {@link #await} and {@link #destroy} only adds to the queue. */
public final class Stream {
    /** The handle of the legacy default stream. */
    public static final long DEFAULT = 0;

    /** The handle that means a different stream to each thread. */
    private static final long PER_THREAD = 2;

    private final Context context;
    private final CUstream handle;

    private Stream(Context context, CUstream handle) {
        this.context = context;
        this.handle = handle;
    }

    /** Creates a stream that neither waits for the default stream nor holds it up. */
    public static Stream create(Context context) {
        CUstream handle = new CUstream();
        context.check(
                "cuStreamCreate", () -> JCudaDriver.cuStreamCreate(handle, CUstream_flags.CU_STREAM_NON_BLOCKING));
        return new Stream(context, handle);
    }

    /** Refers to a stream that is somebody else's to destroy. */
    public static Stream existing(Context context, long handle) {
        return new Stream(context, Handles.stream(handle));
    }

    public static void refusePerThread(long handle) {
        if (handle == PER_THREAD) {
            throw new IllegalArgumentException(
                    "CU_STREAM_PER_THREAD is a different stream on each thread; give one from cuStreamCreate");
        }
    }

    /** Whether a handle means the default stream of whichever context is current. */
    public static boolean isDefault(long handle) {
        return handle >= DEFAULT && handle < PER_THREAD;
    }

    /** Throws if work on this stream would go into a graph, or would break the capture of one. */
    public void refuseIfCaptured() {
        int[] status = new int[1];
        String result = context.result(() -> JCudaDriver.cuStreamIsCapturing(handle, status));
        if (result.equals("CUDA_ERROR_STREAM_CAPTURE_IMPLICIT")) {
            throw new IllegalStateException(
                    "the default stream cannot be used while a blocking stream is being captured into a CUDA graph");
        }
        DriverCalls.check("cuStreamIsCapturing", result);
        if (status[0] != CUstreamCaptureStatus.CU_STREAM_CAPTURE_STATUS_NONE) {
            throw new IllegalStateException(
                    "the stream is being captured into a CUDA graph, which cannot hold a call of this library");
        }
    }

    /** Whether an {@link #existing} stream was made in the context that it was taken to be of. */
    public boolean isOfItsContext() {
        CUcontext owner = new CUcontext();
        context.check("cuStreamGetCtx", () -> JCudaDriver.cuStreamGetCtx(handle, owner));
        return Handles.value(owner) == context.handle();
    }

    /** Copies between two addresses, of which at least one is on this stream's device, and none on another. */
    public void copy(long from, boolean fromDevice, long to, boolean toDevice, long bytes) {
        if (!fromDevice) {
            context.check(
                    "cuMemcpyHtoDAsync",
                    () -> JCudaDriver.cuMemcpyHtoDAsync(pointer(to), pointer(from), bytes, handle));
        } else if (!toDevice) {
            context.check(
                    "cuMemcpyDtoHAsync",
                    () -> JCudaDriver.cuMemcpyDtoHAsync(pointer(to), pointer(from), bytes, handle));
        } else {
            context.check("cuMemcpyAsync", () -> JCudaDriver.cuMemcpyAsync(pointer(to), pointer(from), bytes, handle));
        }
    }

    /** Copies between two devices. Unlike {@link #copy}, it reaches pool and VMM memory that only its own GPU maps. */
    public void copyBetween(long from, Context source, long to, Context target, long bytes) {
        context.check(
                "cuMemcpyPeerAsync",
                () -> JCudaDriver.cuMemcpyPeerAsync(
                        pointer(to), target.driverHandle(), pointer(from), source.driverHandle(), bytes, handle));
    }

    public void await() {
        context.check("cuStreamSynchronize", () -> JCudaDriver.cuStreamSynchronize(handle));
    }

    /** Waits for the queued work first, since the driver would let it run on. */
    public void destroy() {
        try {
            await();
        } finally {
            context.check("cuStreamDestroy", () -> JCudaDriver.cuStreamDestroy(handle));
        }
    }

    Context context() {
        return context;
    }

    CUstream handle() {
        return handle;
    }
}
