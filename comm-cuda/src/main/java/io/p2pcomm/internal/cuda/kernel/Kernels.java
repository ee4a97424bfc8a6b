package io.p2pcomm.internal.cuda.kernel;

import io.p2pcomm.CommException;
import io.p2pcomm.DataType;
import io.p2pcomm.internal.cuda.driver.Context;
import io.p2pcomm.internal.cuda.driver.CudaDriver;
import io.p2pcomm.internal.cuda.driver.LoadedKernel;
import io.p2pcomm.internal.cuda.driver.Stream;
import io.p2pcomm.internal.device.StreamWork;
import io.p2pcomm.internal.reduce.BuiltInOp;
import java.util.Arrays;
import java.util.HashMap;
import java.util.Map;
import java.util.stream.LongStream;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** The kernels of one device, each compiled when it is first needed. One thread at a time. */
public final class Kernels {
    /** The most inputs of one launch, each of which takes four registers in every thread. */
    public static final int MAX_INPUTS = 8;

    public static final int UNDIVIDED = StreamWork.UNDIVIDED;

    private static final Logger LOG = LoggerFactory.getLogger(Kernels.class);
    private static final int THREADS_PER_BLOCK = 256;

    /** Enough to fill a multiprocessor, which holds at most 2,048 threads. */
    private static final int BLOCKS_PER_MULTIPROCESSOR = 8;

    private sealed interface Key {}

    private record Reducing(BuiltInOp op, DataType type, int inputs, boolean divides) implements Key {}

    private record Converting(DataType from, DataType to) implements Key {}

    private final Context context;
    private final int maxBlocks;
    private final Map<Key, LoadedKernel> loaded = new HashMap<>();
    private @Nullable Boolean available;

    public Kernels(Context context) {
        this.context = context;
        this.maxBlocks = CudaDriver.multiprocessors(context.ordinal()) * BLOCKS_PER_MULTIPROCESSOR;
    }

    /** Whether the driver compiles our PTX, judged by the commonest kernel. */
    public boolean available() {
        if (available == null) {
            try {
                kernel(new Reducing(BuiltInOp.SUM, DataType.FLOAT32, 2, false));
                available = true;
            } catch (CommException e) {
                LOG.info("reductions on cuda:{} pass through the host: {}", context.ordinal(), e.getMessage());
                available = false;
            }
        }
        return available;
    }

    public void reduce(Stream stream, BuiltInOp op, DataType type, long left, long right, long into, long bytes) {
        reduce(stream, op, type, new long[] {left, right}, into, bytes, UNDIVIDED);
    }

    /**
     * Queues {@code into = ((inputs[0] op inputs[1]) op …) / divisor}, rounded after each step. Up to {@link #MAX_INPUTS}
     * inputs take one launch, and {@code into} may be any of them. More take several, which keep the partial result in
     * {@code into}, so that may then only be one of the first {@link #MAX_INPUTS}.
     */
    public void reduce(Stream stream, BuiltInOp op, DataType type, long[] inputs, long into, long bytes, int divisor) {
        requireAligned(type, Arrays.stream(inputs).reduce(into | bytes, (a, b) -> a | b));
        if (Arrays.stream(inputs).skip(MAX_INPUTS).anyMatch(input -> input == into)) {
            throw new IllegalArgumentException("a partial result would overwrite one of " + inputs.length + " inputs");
        }
        long[] rest = inputs;
        while (rest.length > MAX_INPUTS) {
            reduce(stream, op, type, Arrays.copyOf(rest, MAX_INPUTS), into, bytes, UNDIVIDED);
            rest = Arrays.copyOfRange(rest, MAX_INPUTS - 1, rest.length);
            rest[0] = into;
        }
        LoadedKernel kernel = kernel(new Reducing(op, type, rest.length, divisor != UNDIVIDED));
        launch(kernel, stream, type, rest, type, into, bytes / type.byteSize(), divisor);
    }

    public void divide(Stream stream, DataType type, long values, long bytes, int divisor) {
        reduce(stream, BuiltInOp.SUM, type, new long[] {values}, values, bytes, divisor);
    }

    /** Queues a {@link Conversion} of {@code count} floats to another type, in memory that does not overlap theirs. */
    public void convert(Stream stream, DataType fromType, long from, DataType toType, long to, long count) {
        requireAligned(fromType, from);
        requireAligned(toType, to);
        launch(
                kernel(new Converting(fromType, toType)),
                stream,
                fromType,
                new long[] {from},
                toType,
                to,
                count,
                UNDIVIDED);
    }

    /** On the device a misaligned access would end the context, for the application too. */
    private static void requireAligned(DataType type, long addressBits) {
        if (addressBits % type.byteSize() != 0) {
            throw new CommException("device memory for " + type + " must be aligned to " + type.byteSize() + " bytes");
        }
    }

    /** Uses wide loads if the head that aligns the output aligns every input too. */
    private void launch(
            LoadedKernel kernel,
            Stream stream,
            DataType from,
            long[] inputs,
            DataType to,
            long into,
            long count,
            int divisor) {
        int lanes = KernelSource.lanes(from, to);
        long head = Math.min(count, -(into / to.byteSize()) & (lanes - 1));
        boolean alignedAlike = Arrays.stream(inputs).allMatch(input -> (input / from.byteSize() + head) % lanes == 0);
        long wide = alignedAlike ? (count - head) & -lanes : 0;
        long narrow = count - wide;
        int blocks = Math.clamp(Math.ceilDiv(Math.max(wide / lanes, narrow), THREADS_PER_BLOCK), 1, maxBlocks);
        long[] arguments = LongStream.concat(LongStream.of(into, head, wide, narrow, divisor), Arrays.stream(inputs))
                .toArray();
        kernel.launch(stream, blocks, THREADS_PER_BLOCK, arguments);
    }

    private LoadedKernel kernel(Key key) {
        return loaded.computeIfAbsent(key, _ -> {
            KernelSource source = switch (key) {
                case Reducing(BuiltInOp op, DataType type, int inputs, boolean divides) ->
                    KernelSource.reduction(op, type, inputs, divides);
                case Converting(DataType from, DataType to) -> KernelSource.conversion(from, to);
            };
            return new LoadedKernel(context, source.name(), source.ptx());
        });
    }

    /** No launch may still be running. */
    public void unload() {
        loaded.values().forEach(LoadedKernel::unload);
    }
}
