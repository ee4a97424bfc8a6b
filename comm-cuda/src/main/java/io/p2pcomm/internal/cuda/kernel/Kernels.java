package io.p2pcomm.internal.cuda.kernel;

import static io.p2pcomm.internal.cuda.kernel.KernelSource.WIDE_BYTES;

import io.p2pcomm.CommException;
import io.p2pcomm.DataType;
import io.p2pcomm.internal.cuda.driver.Context;
import io.p2pcomm.internal.cuda.driver.CudaDriver;
import io.p2pcomm.internal.cuda.driver.LoadedKernel;
import io.p2pcomm.internal.cuda.driver.Stream;
import io.p2pcomm.internal.reduce.BuiltInOp;
import java.util.EnumMap;
import java.util.HashMap;
import java.util.Map;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** The reduction kernels of one device, each compiled when it is first needed. One thread at a time. */
public final class Kernels {
    private static final Logger LOG = LoggerFactory.getLogger(Kernels.class);
    private static final int THREADS_PER_BLOCK = 256;

    /** Enough to fill a multiprocessor, which holds at most 2,048 threads. */
    private static final int BLOCKS_PER_MULTIPROCESSOR = 8;

    private record Key(BuiltInOp op, DataType type) {}

    private final Context context;
    private final int maxBlocks;
    private final Map<Key, LoadedKernel> reductions = new HashMap<>();
    private final Map<DataType, LoadedKernel> divisions = new EnumMap<>(DataType.class);
    private @Nullable Boolean available;

    public Kernels(Context context) {
        this.context = context;
        this.maxBlocks = CudaDriver.multiprocessors(context.ordinal()) * BLOCKS_PER_MULTIPROCESSOR;
    }

    /** Whether the driver compiles our PTX, judged by the commonest kernel. */
    public boolean available() {
        if (available == null) {
            try {
                reduction(BuiltInOp.SUM, DataType.FLOAT32);
                available = true;
            } catch (CommException e) {
                LOG.info("reductions on cuda:{} pass through the host: {}", context.ordinal(), e.getMessage());
                available = false;
            }
        }
        return available;
    }

    public void reduce(Stream stream, BuiltInOp op, DataType type, long left, long right, long into, long bytes) {
        requireAligned(type, left | right | into | bytes);
        boolean alignedAlike = ((left ^ into) | (right ^ into)) % WIDE_BYTES == 0;
        launch(reduction(op, type), stream, type, left, right, into, bytes, alignedAlike);
    }

    public void divide(Stream stream, DataType type, long values, long bytes, int divisor) {
        requireAligned(type, values | bytes);
        LoadedKernel kernel = divisions.computeIfAbsent(type, _ -> load(KernelSource.division(type)));
        launch(kernel, stream, type, values, divisor, values, bytes, true);
    }

    /** On the device a misaligned access would end the context, for the application too. */
    private static void requireAligned(DataType type, long addressBits) {
        if (addressBits % type.byteSize() != 0) {
            throw new CommException("device memory for " + type + " must be aligned to " + type.byteSize() + " bytes");
        }
    }

    private void launch(
            LoadedKernel kernel,
            Stream stream,
            DataType type,
            long left,
            long right,
            long into,
            long bytes,
            boolean useWide) {
        long head = Math.min(bytes, -into & (WIDE_BYTES - 1));
        long wide = useWide ? (bytes - head) & -WIDE_BYTES : 0;
        long narrow = bytes - wide;
        long threads = Math.max(wide / WIDE_BYTES, narrow / type.byteSize());
        int blocks = Math.clamp(Math.ceilDiv(threads, THREADS_PER_BLOCK), 1, maxBlocks);
        kernel.launch(stream, blocks, THREADS_PER_BLOCK, left, right, into, head, wide, narrow);
    }

    private LoadedKernel reduction(BuiltInOp op, DataType type) {
        return reductions.computeIfAbsent(new Key(op, type), _ -> load(KernelSource.reduction(op, type)));
    }

    private LoadedKernel load(KernelSource source) {
        return new LoadedKernel(context, source.name(), source.ptx());
    }

    /** No launch may still be running. */
    public void unload() {
        reductions.values().forEach(LoadedKernel::unload);
        divisions.values().forEach(LoadedKernel::unload);
    }
}
