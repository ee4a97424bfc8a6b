package io.p2pcomm.internal.kit.program;

import static jcuda.driver.JCudaDriver.cuEventRecord;
import static jcuda.driver.JCudaDriver.cuStreamSynchronize;
import static jcuda.driver.JCudaDriver.cuStreamWaitEvent;

import io.p2pcomm.CommBuffer;
import io.p2pcomm.P2PComm;
import io.p2pcomm.Request;
import io.p2pcomm.StreamOrdered;
import io.p2pcomm.cuda.CudaBuffers;
import io.p2pcomm.internal.cli.bench.MemoryKind;
import io.p2pcomm.internal.cli.bench.Setup;
import io.p2pcomm.internal.cli.bench.Stopwatch;
import io.p2pcomm.internal.cli.bench.Trial;
import io.p2pcomm.internal.cli.bench.Workload;
import io.p2pcomm.internal.kit.report.Finding;
import jcuda.driver.CUevent;
import jcuda.driver.CUstream;
import org.jspecify.annotations.Nullable;

/** One rank of a job that times a loop of compute and allgather, with ordinary calls and with calls on a stream. */
public final class Overlap {
    private static final long COUNT = Pace.QUICK ? 16 << 10 : 16 << 20;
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
    private final Trial trial;
    private final CommBuffer mine;
    private final CommBuffer all;
    private @Nullable Request<@Nullable Void> latest;

    private Overlap(P2PComm comm, Trial trial) {
        this.comm = comm;
        this.trial = trial;
        this.mine = CollectiveTimes.wrapped(trial.send(), computing);
        this.all = CollectiveTimes.wrapped(trial.recv(), computing);
    }

    public static void main(String[] arguments) {
        RawCuda.start();
        try (P2PComm comm = P2PComm.fromEnvironment();
                Trial trial = new Trial(
                        comm, Setup.ofFloats(Workload.ALLGATHER, MemoryKind.ALLOCATED, comm.device()), COUNT)) {
            RawCuda.enter(comm.device().ordinal());
            new Overlap(comm, trial).measure();
        }
    }

    private void measure() {
        Runnable compute =
                RawCuda.kernel(COMPUTE, "long_work", COMPUTE_NANOS, computing).orElseThrow();
        StreamOrdered behind = CudaBuffers.onStream(comm, computing);
        StreamOrdered beside = CudaBuffers.onStream(comm, gathering);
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
        time("Allgather for the next step on a second stream", () -> {
            latest = beside.allgather(mine, all);
            cuEventRecord(gathered, gathering);
            compute.run();
            cuStreamWaitEvent(computing, gathered, 0);
        });
        trial.check(() -> beside.allgather(mine, all).await());
    }

    private void time(String row, Runnable step) {
        double micros = Pace.WATCH.micros(Stopwatch.queued(comm, steps -> {
            Stopwatch.repeat(steps, step);
            cuStreamSynchronize(computing);
            if (latest != null) {
                latest.await();
            }
        }));
        if (comm.rank() == 0) {
            Finding.figure(TABLE, row, "For a step", micros);
        }
    }
}
