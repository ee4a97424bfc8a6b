import static jcuda.driver.JCudaDriver.*;

import io.p2pcomm.CommBuffer;
import io.p2pcomm.DataType;
import io.p2pcomm.P2PComm;
import io.p2pcomm.ReduceOp;
import io.p2pcomm.cuda.CudaBuffers;
import java.nio.FloatBuffer;
import java.util.Random;
import jcuda.Pointer;
import jcuda.driver.CUcontext;
import jcuda.driver.CUdevice;
import jcuda.driver.CUdeviceptr;
import jcuda.driver.CUstream;
import jcuda.driver.CUstream_flags;

/**
 * Sharded training, as in ZeRO and FSDP: each rank owns one shard of the weights. A step allgathers the shards, finds
 * the gradient on the rank's own batch, and reduce-scatters it so that each rank updates its shard alone.
 *
 * <pre>
 * scripts/p2pcomm launch -n 2 examples/ShardedTraining.java
 * P2PCOMM_CUDA=off scripts/p2pcomm launch -n 2 examples/ShardedTraining.java     # the same loss
 * </pre>
 *
 * With a GPU, the tensors live in memory that this program allocates with JCuda and uses on its own stream. The model,
 * a linear regression, is computed on the host between copies on that stream; a real one would launch kernels there.
 */
public class ShardedTraining {
    static final int FEATURES = 256;
    static final int BATCH = 64;
    static final int STEPS = 50;
    static final float LEARNING_RATE = 0.1f;

    public static void main(String[] args) {
        try (P2PComm comm = P2PComm.fromEnvironment();
                Backend backend = comm.device().isCuda() ? new Gpu(comm) : new Cpu()) {
            train(comm, backend);
        }
    }

    static void train(P2PComm comm, Backend backend) {
        int shardSize = Math.ceilDiv(FEATURES, comm.worldSize());
        int paddedSize = shardSize * comm.worldSize();
        float[] truth = gaussians(new Random(0), FEATURES);
        Random data = new Random(1 + comm.rank());

        try (Tensor shard = backend.tensor(shardSize);
                Tensor weights = backend.tensor(paddedSize);
                Tensor gradient = backend.tensor(paddedSize);
                Tensor shardGradient = backend.tensor(shardSize)) {
            shard.write(new float[shardSize]);
            for (int step = 1; step <= STEPS; step++) {
                // The last write may still be queued: each collective waits for the buffer's stream.
                comm.allgather(shard.buffer(), weights.buffer());

                float[] slopes = new float[paddedSize];
                double loss = backward(weights.read(), truth, data, slopes);
                gradient.write(slopes);
                comm.reduceScatter(gradient.buffer(), shardGradient.buffer(), ReduceOp.AVG);

                float[] mine = shard.read();
                float[] mySlopes = shardGradient.read();
                for (int i = 0; i < shardSize; i++) {
                    mine[i] -= LEARNING_RATE * mySlopes[i];
                }
                shard.write(mine);

                if (step == 1 || step % 10 == 0) {
                    double meanLoss = comm.allreduce(loss, ReduceOp.AVG);
                    if (comm.rank() == 0) {
                        System.out.println("step " + step + " on " + comm.device() + ": loss " + (float) meanLoss);
                    }
                }
            }
        }
    }

    /** Draws a batch, adds the gradient of its mean squared error to {@code slopes}, and returns that error. */
    static double backward(float[] weights, float[] truth, Random data, float[] slopes) {
        double loss = 0;
        for (int sample = 0; sample < BATCH; sample++) {
            float[] x = gaussians(data, FEATURES);
            float error = 0;
            for (int i = 0; i < FEATURES; i++) {
                error += (weights[i] - truth[i]) * x[i];
            }
            for (int i = 0; i < FEATURES; i++) {
                slopes[i] += 2 * error * x[i] / BATCH;
            }
            loss += error * error / BATCH;
        }
        return loss;
    }

    static float[] gaussians(Random random, int count) {
        float[] values = new float[count];
        for (int i = 0; i < count; i++) {
            values[i] = (float) random.nextGaussian();
        }
        return values;
    }

    interface Backend extends AutoCloseable {
        Tensor tensor(int size);

        @Override
        default void close() {}
    }

    interface Tensor extends AutoCloseable {
        CommBuffer buffer();

        float[] read();

        void write(float[] values);

        @Override
        default void close() {}
    }

    static class Cpu implements Backend {
        @Override
        public Tensor tensor(int size) {
            float[] array = new float[size];
            return new Tensor() {
                @Override
                public CommBuffer buffer() {
                    return CommBuffer.of(array);
                }

                @Override
                public float[] read() {
                    return array.clone();
                }

                @Override
                public void write(float[] values) {
                    System.arraycopy(values, 0, array, 0, size);
                }
            };
        }
    }

    static class Gpu implements Backend {
        final P2PComm comm;
        final CUdevice device = new CUdevice();
        final CUstream stream = new CUstream();

        Gpu(P2PComm comm) {
            this.comm = comm;
            setExceptionsEnabled(true);
            cuInit(0);
            cuDeviceGet(device, comm.device().ordinal());
            CUcontext primary = new CUcontext();
            cuDevicePrimaryCtxRetain(primary, device);
            cuCtxSetCurrent(primary);
            cuStreamCreate(stream, CUstream_flags.CU_STREAM_NON_BLOCKING);
        }

        @Override
        public Tensor tensor(int size) {
            return new GpuTensor(comm, stream, size);
        }

        @Override
        public void close() {
            cuStreamDestroy(stream);
            cuDevicePrimaryCtxRelease(device);
        }
    }

    static class GpuTensor implements Tensor {
        final CUdeviceptr memory = new CUdeviceptr();
        final Pointer pinned = new Pointer();
        final FloatBuffer host;
        final CUstream stream;
        final CommBuffer buffer;
        final long bytes;

        GpuTensor(P2PComm comm, CUstream stream, int size) {
            this.stream = stream;
            bytes = (long) size * Float.BYTES;
            cuMemAlloc(memory, bytes);
            cuMemAllocHost(pinned, bytes);
            host = pinned.getByteBuffer().asFloatBuffer();
            // It is used at every step, so peers may as well keep it mapped.
            buffer = CudaBuffers.register(comm, memory, DataType.FLOAT32, size, stream);
        }

        @Override
        public CommBuffer buffer() {
            return buffer;
        }

        @Override
        public float[] read() {
            cuMemcpyDtoHAsync(pinned, memory, bytes, stream);
            cuStreamSynchronize(stream);
            float[] values = new float[host.capacity()];
            host.get(0, values);
            return values;
        }

        /** Returns with the copy still queued. */
        @Override
        public void write(float[] values) {
            host.put(0, values);
            cuMemcpyHtoDAsync(memory, pinned, bytes, stream);
        }

        @Override
        public void close() {
            buffer.close(); // Waits for the peers to unmap it, which has to come before the free.
            cuStreamSynchronize(stream);
            cuMemFree(memory);
            cuMemFreeHost(pinned);
        }
    }
}
