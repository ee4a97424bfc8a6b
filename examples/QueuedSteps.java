import static jcuda.driver.JCudaDriver.*;

import io.p2pcomm.CommBuffer;
import io.p2pcomm.DataType;
import io.p2pcomm.P2PComm;
import io.p2pcomm.ReduceOp;
import io.p2pcomm.Request;
import io.p2pcomm.StreamOrdered;
import io.p2pcomm.cuda.CudaBuffers;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.ArrayList;
import java.util.List;
import jcuda.Pointer;
import jcuda.driver.CUcontext;
import jcuda.driver.CUdevice;
import jcuda.driver.CUfunction;
import jcuda.driver.CUmodule;
import jcuda.driver.CUstream;
import jcuda.driver.CUstream_flags;

/**
 * Queues steps of compute and allreduce on one stream, and waits only at the end. Each rank pulls the weights toward a
 * target of its own, and the average ends up between them.
 *
 * <pre>
 * scripts/p2pcomm launch -n 3 examples/QueuedSteps.java
 * P2PCOMM_CUDA=off scripts/p2pcomm launch -n 3 examples/QueuedSteps.java     # prints the same
 * </pre>
 */
public class QueuedSteps {
    static final int THREADS_PER_BLOCK = 256;
    static final int COUNT = 128 * THREADS_PER_BLOCK;
    static final int STEPS = 10;

    /** {@code weights[i] = weights[i] / 2 + pull}, with a thread for each element. */
    static final String KERNEL = """
            .version 6.0
            .target sm_50
            .address_size 64
            .visible .entry step(.param .u64 weights, .param .u64 pull)
            {
            .reg .b32 %block, %size, %lane, %weight, %pull, %half;
            .reg .b64 %at, %index, %wide;
            ld.param.u64 %at, [weights];
            ld.param.u64 %wide, [pull];
            cvt.u32.u64 %pull, %wide;
            cvt.rn.f32.s32 %pull, %pull;
            mov.u32 %block, %ctaid.x;
            mov.u32 %size, %ntid.x;
            mov.u32 %lane, %tid.x;
            mul.wide.u32 %index, %block, %size;
            cvt.u64.u32 %wide, %lane;
            add.u64 %index, %index, %wide;
            mul.lo.u64 %index, %index, 4;
            add.u64 %at, %at, %index;
            ld.global.u32 %weight, [%at];
            mov.b32 %half, 0x3F000000;
            mul.rn.f32 %weight, %weight, %half;
            add.rn.f32 %weight, %weight, %pull;
            st.global.u32 [%at], %weight;
            ret;
            }
            """;

    public static void main(String[] args) {
        float[] host = new float[COUNT];
        try (P2PComm comm = P2PComm.fromEnvironment();
                CommBuffer weights = comm.allocate(DataType.FLOAT32, COUNT, comm.device())) {
            CommBuffer.of(host).copyTo(weights);
            long pull = 1 + (long) comm.rank() * comm.rank();
            Backend backend = comm.device().isCuda() ? onGpu(comm, weights, pull) : onCpu(comm, weights, pull);

            List<Request<Void>> requests = new ArrayList<>();
            for (int step = 0; step < STEPS; step++) {
                backend.compute.run();
                requests.add(backend.ordered.allreduce(weights, weights, ReduceOp.AVG));
            }
            // A result counts only once its request has succeeded.
            requests.forEach(Request::await);

            weights.copyTo(CommBuffer.of(host));
            if (comm.rank() == 0) {
                System.out.println("after " + STEPS + " steps: " + host[0] + " ... " + host[COUNT - 1]);
            }
        }
    }

    record Backend(Runnable compute, StreamOrdered ordered) {}

    /** The stream and the module last until the program ends. */
    static Backend onGpu(P2PComm comm, CommBuffer weights, long pull) {
        setExceptionsEnabled(true);
        CUdevice device = new CUdevice();
        CUcontext primary = new CUcontext();
        CUstream stream = new CUstream();
        CUmodule module = new CUmodule();
        CUfunction step = new CUfunction();
        cuDeviceGet(device, comm.device().ordinal());
        cuDevicePrimaryCtxRetain(primary, device);
        cuCtxSetCurrent(primary);
        cuStreamCreate(stream, CUstream_flags.CU_STREAM_NON_BLOCKING);
        // JCuda pins a Java array, as it does this text, for a whole call. Behind a stream that waits for a peer, a
        // call can
        // block, and the collector with it. So modules are loaded before the first allreduce, and arguments are not
        // arrays.
        cuModuleLoadData(module, KERNEL);
        cuModuleGetFunction(step, module, "step");
        ByteBuffer pullValue = ByteBuffer.allocateDirect(Long.BYTES)
                .order(ByteOrder.nativeOrder())
                .putLong(0, pull);
        Pointer arguments = Pointer.to(Pointer.to(CudaBuffers.pointer(weights)), Pointer.to(pullValue));
        int blocks = COUNT / THREADS_PER_BLOCK;
        return new Backend(
                () -> cuLaunchKernel(step, blocks, 1, 1, THREADS_PER_BLOCK, 1, 1, 0, stream, arguments, null),
                CudaBuffers.onStream(comm, stream));
    }

    static Backend onCpu(P2PComm comm, CommBuffer weights, long pull) {
        float[] values = new float[COUNT];
        Runnable compute = () -> {
            weights.copyTo(CommBuffer.of(values));
            for (int i = 0; i < COUNT; i++) {
                values[i] = values[i] / 2 + pull;
            }
            CommBuffer.of(values).copyTo(weights);
        };
        return new Backend(compute, comm.onStream(0));
    }
}
