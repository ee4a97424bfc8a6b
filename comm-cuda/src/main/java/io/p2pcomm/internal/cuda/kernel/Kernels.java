package io.p2pcomm.internal.cuda.kernel;

import io.p2pcomm.CommException;
import io.p2pcomm.DataType;
import io.p2pcomm.internal.cuda.driver.Context;
import io.p2pcomm.internal.cuda.driver.CudaDriver;
import io.p2pcomm.internal.cuda.driver.LoadedKernel;
import io.p2pcomm.internal.cuda.driver.Stream;
import io.p2pcomm.internal.reduce.BuiltInOp;
import io.p2pcomm.internal.reduce.Halvings;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.LongStream;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** The kernels of one device, each compiled when it is first needed. One thread at a time. */
public final class Kernels {
    /** The most inputs of one launch, each of which takes four registers in every thread. */
    public static final int MAX_INPUTS = 8;

    private static final Logger LOG = LoggerFactory.getLogger(Kernels.class);
    private static final int THREADS_PER_BLOCK = 256;

    /** Enough to fill a multiprocessor, which holds at most 2,048 threads. */
    private static final int BLOCKS_PER_MULTIPROCESSOR = 8;

    private sealed interface Key {}

    private record Reducing(BuiltInOp op, DataType type, int inputs, boolean divides) implements Key {}

    private record Converting(DataType from, DataType to) implements Key {}

    private record Copying() implements Key {}

    /** A copy to this device, from memory that it can address. */
    public record RawCopy(long from, long to, long bytes) {}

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

    /** Queues one step of a reduction. For AVG, see {@link Halvings}. */
    public void reduce(
            Stream stream, BuiltInOp op, int halvings, DataType type, long left, long right, long into, long bytes) {
        LongStream constants = op == BuiltInOp.AVG ? factors(type, halvings) : LongStream.empty();
        launch(stream, new Reducing(op, type, 2, false), new long[] {left, right}, into, bytes, constants);
    }

    /**
     * Queues {@code into = (inputs[0] op inputs[1]) op …}, rounded after each step; AVG gives their average. Up to
     * {@link #MAX_INPUTS} inputs take one launch, and {@code into} may be any of them. More take several, which keep the
     * partial result in {@code into}, so that may then only be one of the first {@link #MAX_INPUTS}.
     */
    public void reduce(Stream stream, BuiltInOp op, DataType type, long[] inputs, long into, long bytes) {
        requireAligned(type, Arrays.stream(inputs).reduce(into | bytes, (a, b) -> a | b));
        if (Arrays.stream(inputs).skip(MAX_INPUTS).anyMatch(input -> input == into)) {
            throw new IllegalArgumentException("a partial result would overwrite one of " + inputs.length + " inputs");
        }
        boolean averages = op == BuiltInOp.AVG;
        int combined = 1;
        do {
            int end = Math.min(inputs.length, combined - 1 + MAX_INPUTS);
            long[] some = Arrays.copyOfRange(inputs, combined - 1, end);
            some[0] = combined == 1 ? inputs[0] : into;
            boolean divides = averages && end == inputs.length && Halvings.needsDivision(end);
            LongStream constants = LongStream.concat(
                    averages
                            ? LongStream.range(combined, end)
                                    .flatMap(ranks -> factors(type, Halvings.of((int) ranks, 1)))
                            : LongStream.empty(),
                    divides ? LongStream.of(Arithmetic.floatBits(type, Halvings.divisor(end))) : LongStream.empty());
            launch(stream, new Reducing(op, type, some.length, divides), some, into, bytes, constants);
            combined = end;
        } while (combined < inputs.length);
    }

    public void divide(Stream stream, DataType type, long values, long bytes, float divisor) {
        LongStream constant = LongStream.of(Arithmetic.floatBits(type, divisor));
        launch(stream, new Reducing(BuiltInOp.SUM, type, 1, true), new long[] {values}, values, bytes, constant);
    }

    private static LongStream factors(DataType type, int halvings) {
        return LongStream.of(
                Arithmetic.floatBits(type, Halvings.leftFactor(halvings)),
                Arithmetic.floatBits(type, Halvings.rightFactor(halvings)));
    }

    private void launch(Stream stream, Reducing key, long[] inputs, long into, long bytes, LongStream constants) {
        requireAligned(key.type, Arrays.stream(inputs).reduce(into | bytes, (a, b) -> a | b));
        launch(kernel(key), stream, key.type, inputs, key.type, into, bytes / key.type.byteSize(), constants);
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
                LongStream.empty());
    }

    /** Queues copies that run side by side, so none may write what another reads or writes. Eight take one launch. */
    public void copy(Stream stream, List<RawCopy> copies) {
        for (int first = 0; first < copies.size(); first += CopySource.MAX_COPIES) {
            List<RawCopy> some = copies.subList(first, Math.min(first + CopySource.MAX_COPIES, copies.size()));
            long[] arguments = new long[1 + 3 * CopySource.MAX_COPIES];
            long longest = 0;
            int at = 1;
            for (RawCopy copy : some) {
                arguments[at++] = copy.from;
                arguments[at++] = copy.to;
                arguments[at++] = copy.bytes;
                longest = Math.max(longest, copy.bytes);
            }
            long wanted = Math.ceilDiv(longest, KernelSource.WIDE_BYTES * THREADS_PER_BLOCK);
            int blocksEach = Integer.highestOneBit(Math.clamp(wanted, 1, Math.max(1, maxBlocks / some.size())));
            arguments[0] = Integer.numberOfTrailingZeros(blocksEach);
            kernel(new Copying()).launch(stream, blocksEach * some.size(), THREADS_PER_BLOCK, arguments);
        }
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
            LongStream constants) {
        int lanes = KernelSource.lanes(from, to);
        long head = Math.min(count, -(into / to.byteSize()) & (lanes - 1));
        boolean alignedAlike = Arrays.stream(inputs).allMatch(input -> (input / from.byteSize() + head) % lanes == 0);
        long wide = alignedAlike ? (count - head) & -lanes : 0;
        long narrow = count - wide;
        int blocks = Math.clamp(Math.ceilDiv(Math.max(wide / lanes, narrow), THREADS_PER_BLOCK), 1, maxBlocks);
        long[] arguments = LongStream.concat(
                        LongStream.of(into, head, wide, narrow), LongStream.concat(Arrays.stream(inputs), constants))
                .toArray();
        kernel.launch(stream, blocks, THREADS_PER_BLOCK, arguments);
    }

    private LoadedKernel kernel(Key key) {
        return loaded.computeIfAbsent(key, _ -> {
            KernelSource source = switch (key) {
                case Reducing(BuiltInOp op, DataType type, int inputs, boolean divides) ->
                    KernelSource.reduction(op, type, inputs, divides);
                case Copying() -> CopySource.write();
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
