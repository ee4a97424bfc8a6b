package io.p2pcomm.internal.kit.program;

import static jcuda.driver.JCudaDriver.cuEventRecord;
import static jcuda.driver.JCudaDriver.cuStreamSynchronize;
import static jcuda.driver.JCudaDriver.cuStreamWaitEvent;

import io.p2pcomm.CommBuffer;
import io.p2pcomm.DataType;
import io.p2pcomm.P2PComm;
import io.p2pcomm.Request;
import io.p2pcomm.StreamOrdered;
import io.p2pcomm.cuda.CudaBuffers;
import io.p2pcomm.internal.kit.report.Finding;
import jcuda.driver.CUevent;
import jcuda.driver.CUstream;
import org.jspecify.annotations.Nullable;

/** One rank of a job that times a loop of compute and allgather, with ordinary calls and with calls on a stream. */
public final class Overlap {
    private static final long COUNT = Stopwatch.QUICK ? 16 << 10 : 16 << 20;
    private static final long COMPUTE_NANOS = 500_000;
    private static final String TABLE =
            "A step of compute and an allgather of " + Finding.size(COUNT * Float.BYTES) + " for each of 2 ranks, µs";

    /** Takes as many nanoseconds as it is told, and no bandwidth. */
    private static final String COMPUTE = """
            .version 6.0
            .target sm_50
            .address_size 64
            .visible .entry long_work(.param .u64 nanoseconds)
            {
            .reg .pred %more;
            .reg .b64 %start, %spent, %wanted;
            ld.param.u64 %wanted, [nanoseconds];
            mov.u64 %start, %globaltimer;
            AGAIN:
            mov.u64 %spent, %globaltimer;
            sub.u64 %spent, %spent, %start;
            setp.lt.u64 %more, %spent, %wanted;
            @%more bra AGAIN;
            ret;
            }
            """;

    private final P2PComm comm;
    private final CUstream computing = RawCuda.stream();
    private final CUstream gathering = RawCuda.stream();
    private final CUevent gathered = RawCuda.event();
    private final CommBuffer mine;
    private final CommBuffer all;
    private @Nullable Request<@Nullable Void> latest;

    private Overlap(P2PComm comm) {
        this.comm = comm;
        this.mine = wrapped(COUNT);
        this.all = wrapped(COUNT * comm.worldSize());
    }

    private CommBuffer wrapped(long count) {
        return CudaBuffers.wrap(RawCuda.allocate(count * Float.BYTES), DataType.FLOAT32, count, computing);
    }

    public static void main(String[] arguments) {
        RawCuda.start();
        try (P2PComm comm = P2PComm.fromEnvironment()) {
            RawCuda.enter(comm.device().ordinal());
            new Overlap(comm).measure();
        }
    }

    private void measure() {
        Runnable compute =
                RawCuda.kernel(COMPUTE, "long_work", COMPUTE_NANOS, computing).orElseThrow();
        StreamOrdered behind = CudaBuffers.onStream(comm, computing);
        StreamOrdered beside = CudaBuffers.onStream(comm, gathering);
        Ramp.of(comm.rank(), 0).writeTo(mine);
        time("Compute alone", compute);
        time("Allgather alone, on a stream", () -> latest = behind.allgather(mine, all));
        time("Compute, then an ordinary allgather", () -> {
            compute.run();
            comm.allgather(mine, all);
        });
        time("Compute, then allgather on its stream", () -> {
            compute.run();
            latest = behind.allgather(mine, all);
        });
        Ramp.of(comm.rank(), 1).writeTo(mine);
        time("Allgather for the next step on a second stream", () -> {
            latest = beside.allgather(mine, all);
            cuEventRecord(gathered, gathering);
            compute.run();
            cuStreamWaitEvent(computing, gathered, 0);
        });
        for (int owner = 0; owner < comm.worldSize(); owner++) {
            Ramp.of(owner, 1).check(all.slice(owner * COUNT, COUNT), "the share of rank " + owner);
        }
    }

    private void time(String row, Runnable step) {
        double micros = Stopwatch.microsInBatches(comm, steps -> {
            Stopwatch.repeat(steps, step);
            cuStreamSynchronize(computing);
            if (latest != null) {
                latest.await();
            }
        });
        if (comm.rank() == 0) {
            Finding.figure(TABLE, row, "For a step", micros);
        }
    }
}
