package io.p2pcomm.internal.kit.program;

import static jcuda.driver.JCudaDriver.cuMemcpyAsync;
import static jcuda.driver.JCudaDriver.cuStreamSynchronize;

import io.p2pcomm.DataType;
import io.p2pcomm.internal.cli.bench.Stopwatch;
import io.p2pcomm.internal.cuda.driver.Context;
import io.p2pcomm.internal.cuda.driver.Handles;
import io.p2pcomm.internal.cuda.driver.Stream;
import io.p2pcomm.internal.cuda.kernel.Kernels;
import io.p2pcomm.internal.kit.report.Finding;
import io.p2pcomm.internal.reduce.BuiltInOp;
import java.util.List;
import java.util.stream.LongStream;
import jcuda.driver.CUdeviceptr;
import jcuda.driver.CUstream;

/** Sets the library's reduction kernels beside a plain device copy, by the bytes that each reads and writes in a second. */
public final class KernelRates {
    private static final long BYTES = Pace.QUICK ? 64 << 10 : 128 << 20;
    private static final int MOST_INPUTS = 4;
    private static final double AIM_PERCENT = 70;
    private static final String TABLE = "Sum kernels on " + Finding.size(BYTES) + ", % of a device copy's bandwidth";

    private KernelRates() {}

    public static void main(String[] arguments) {
        RawCuda.start();
        RawCuda.enter(0);
        try (Context context = new Context(0)) {
            Kernels kernels = new Kernels(context);
            if (kernels.available()) {
                measure(context, kernels);
            } else {
                Finding.unable("the driver loads no kernels");
            }
        }
    }

    private static void measure(Context context, Kernels kernels) {
        CUstream handle = RawCuda.stream();
        Stream stream = Stream.existing(context, Handles.value(handle));
        CUdeviceptr memory = RawCuda.allocate((MOST_INPUTS + 1) * BYTES);
        long into = Handles.address(memory);
        double copyRate =
                2.0 * BYTES / micros(handle, () -> cuMemcpyAsync(memory, memory.withByteOffset(BYTES), BYTES, handle));
        double lowest = Double.POSITIVE_INFINITY;
        for (DataType type :
                List.of(DataType.FLOAT32, DataType.BFLOAT16, DataType.FLOAT16, DataType.FLOAT64, DataType.INT8)) {
            for (int count = 2; count <= MOST_INPUTS; count *= 2) {
                long[] inputs = LongStream.rangeClosed(1, count)
                        .map(input -> into + input * BYTES)
                        .toArray();
                double micros = micros(handle, () -> kernels.reduce(stream, BuiltInOp.SUM, type, inputs, into, BYTES));
                double percent = 100.0 * (count + 1) * BYTES / micros / copyRate;
                Finding.figure(TABLE, type.name(), count + " inputs", percent);
                lowest = Math.min(lowest, percent);
            }
        }
        Finding.remark("The kernels' aim of " + Finding.rounded(AIM_PERCENT) + "% is "
                + (lowest >= AIM_PERCENT ? "met." : "missed."));
    }

    private static double micros(CUstream stream, Runnable queue) {
        return Pace.WATCH.micros(calls -> Stopwatch.nanos(() -> {
            Stopwatch.repeat(calls, queue);
            cuStreamSynchronize(stream);
        }));
    }
}
