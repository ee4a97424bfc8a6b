package io.p2pcomm.internal.kit.program;

import static jcuda.driver.JCudaDriver.cuMemcpyAsync;
import static jcuda.driver.JCudaDriver.cuMemcpyDtoHAsync;
import static jcuda.driver.JCudaDriver.cuMemcpyHtoDAsync;
import static jcuda.driver.JCudaDriver.cuStreamSynchronize;

import io.p2pcomm.internal.cli.bench.Stopwatch;
import io.p2pcomm.internal.kit.report.Finding;
import java.util.List;
import java.util.function.LongConsumer;
import jcuda.driver.CUcontext;
import jcuda.driver.CUdeviceptr;
import jcuda.driver.CUstream;

/** Measures the copy limits: how fast one copy goes, from being queued until the host knows that it is done. */
public final class CopyRates {
    private static final List<Long> SIZES = Pace.QUICK
            ? List.of(64L << 10, 1L << 20)
            : List.of(64L << 10, 1L << 20, 4L << 20, 16L << 20, 64L << 20, 256L << 20);

    private final CUstream first = RawCuda.stream();
    private final CUstream second = RawCuda.stream();

    private CopyRates() {}

    public static void main(String[] arguments) {
        int gpus = RawCuda.start();
        RawCuda.enter(0);
        new CopyRates().measure(gpus);
    }

    private void measure(int gpus) {
        long largest = SIZES.getLast();
        CUdeviceptr source = RawCuda.allocate(largest);
        CUdeviceptr target = RawCuda.allocate(largest);
        CUdeviceptr pinnedSource = RawCuda.pinned(largest);
        CUdeviceptr pinnedTarget = RawCuda.pinned(largest);
        CUdeviceptr pageable = RawCuda.pageable(largest);
        rate("On the device", bytes -> cuMemcpyAsync(target, source, bytes, first));
        rate("Upload, pinned", bytes -> cuMemcpyHtoDAsync(target, pinnedSource, bytes, first));
        rate("Download, pinned", bytes -> cuMemcpyDtoHAsync(pinnedTarget, source, bytes, first));
        rate("Both at once, pinned, each way", bytes -> {
            cuMemcpyHtoDAsync(target, pinnedSource, bytes, first);
            cuMemcpyDtoHAsync(pinnedTarget, source, bytes, second);
            cuStreamSynchronize(second);
        });
        rate("Upload, pageable", bytes -> cuMemcpyHtoDAsync(target, pageable, bytes, first));
        rate("Download, pageable", bytes -> cuMemcpyDtoHAsync(pageable, source, bytes, first));
        if (gpus > 1) {
            CUcontext peer = RawCuda.enter(1);
            CUdeviceptr remote = RawCuda.allocate(largest);
            RawCuda.enter(0);
            RawCuda.tryPeerAccess(peer);
            rate("From the second GPU", bytes -> cuMemcpyAsync(target, remote, bytes, first));
        }
    }

    private void rate(String name, LongConsumer copy) {
        for (long bytes : SIZES) {
            double micros = Pace.WATCH.micros(Stopwatch.alone(() -> {
                copy.accept(bytes);
                cuStreamSynchronize(first);
            }));
            Finding.figure("Copy, GB/s", name, Finding.size(bytes), bytes / micros / 1e3);
        }
    }
}
