package io.p2pcomm.internal.kit.program;

import static jcuda.driver.JCudaDriver.cuCtxSetCurrent;
import static jcuda.driver.JCudaDriver.cuMemcpyAsync;
import static jcuda.driver.JCudaDriver.cuMemcpyDtoHAsync;
import static jcuda.driver.JCudaDriver.cuMemcpyHtoDAsync;
import static jcuda.driver.JCudaDriver.cuStreamSynchronize;

import io.p2pcomm.internal.cli.bench.Stopwatch;
import io.p2pcomm.internal.kit.report.Finding;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.function.Consumer;
import jcuda.driver.CUcontext;
import jcuda.driver.CUdeviceptr;
import jcuda.driver.CUstream;

/**
 * Makes an allgather's copies in one process, with no ranks to wait for. No library can be faster on these GPUs.
 * Arguments: RANKS BYTES_FOR_EACH_RANK...
 */
public final class ReferenceCopies {
    public static final String ON_DEVICE = "the same device copies in one process";
    public static final String PINNED = "the same bytes on the pinned link";

    /** What one rank would have, on the GPU that it would get. */
    private record Share(CUcontext context, CUdeviceptr send, CUdeviceptr receive, CUstream up, CUstream down) {}

    private ReferenceCopies() {}

    public static void main(String[] arguments) {
        int ranks = Integer.parseInt(arguments[0]);
        List<Long> sizes = Arrays.stream(arguments).skip(1).map(Long::valueOf).toList();
        long largest = sizes.getLast();
        List<Share> shares = shares(ranks, largest);
        CUdeviceptr uploaded = RawCuda.pinned(largest);
        CUdeviceptr downloaded = RawCuda.pinned(largest);
        String table = CollectiveTimes.table("allgather", ranks);
        for (long bytes : sizes) {
            Finding.figure(table, ON_DEVICE, Finding.size(bytes), time(shares, share -> {
                for (int owner = 0; owner < ranks; owner++) {
                    CUdeviceptr slot = share.receive.withByteOffset(owner * bytes);
                    cuMemcpyAsync(slot, shares.get(owner).send, bytes, share.up);
                }
            }));
            Finding.figure(table, PINNED, Finding.size(bytes), time(shares, share -> {
                for (int peer = 1; peer < ranks; peer++) {
                    cuMemcpyDtoHAsync(downloaded, share.send, bytes, share.down);
                    cuMemcpyHtoDAsync(share.receive.withByteOffset(peer * bytes), uploaded, bytes, share.up);
                }
            }));
        }
    }

    private static List<Share> shares(int ranks, long bytes) {
        int gpus = Math.min(ranks, RawCuda.start());
        List<Share> shares = new ArrayList<>();
        for (int rank = 0; rank < ranks; rank++) {
            CUcontext context = RawCuda.enter(rank % gpus);
            shares.add(new Share(
                    context,
                    RawCuda.allocate(bytes),
                    RawCuda.allocate(ranks * bytes),
                    RawCuda.stream(),
                    RawCuda.stream()));
        }
        for (int gpu = 0; gpu < gpus; gpu++) {
            cuCtxSetCurrent(shares.get(gpu).context);
            for (int other = 1; other < gpus; other++) {
                RawCuda.tryPeerAccess(shares.get((gpu + other) % gpus).context);
            }
        }
        return shares;
    }

    private static double time(List<Share> shares, Consumer<Share> queueCopies) {
        return Pace.WATCH.micros(Stopwatch.alone(() -> {
            for (Share share : shares) {
                cuCtxSetCurrent(share.context);
                queueCopies.accept(share);
            }
            for (Share share : shares) {
                cuStreamSynchronize(share.up);
                cuStreamSynchronize(share.down);
            }
        }));
    }
}
