package io.p2pcomm.internal.kit.program;

import io.p2pcomm.CommBuffer;
import io.p2pcomm.P2PComm;
import io.p2pcomm.ReduceOp;
import io.p2pcomm.Request;
import io.p2pcomm.StreamOrdered;
import io.p2pcomm.cuda.CudaBuffers;
import io.p2pcomm.internal.cli.bench.Setup;
import io.p2pcomm.internal.cli.bench.Stopwatch;
import io.p2pcomm.internal.cli.bench.Trial;
import io.p2pcomm.internal.cli.bench.Workload;
import io.p2pcomm.internal.kit.report.Finding;
import java.util.function.IntConsumer;
import java.util.function.Supplier;
import jcuda.driver.CUstream;
import org.jspecify.annotations.Nullable;

/**
 * One rank of a job that times allgather and allreduce on float32. After each size, a call with new input has every
 * element checked. Arguments: PATH BYTES_FOR_EACH_RANK...
 */
public final class CollectiveTimes {
    private final P2PComm comm;
    private final TimedPath path;

    /** The stream of the calls or of the wrapped buffers, on the paths that have one. */
    private final @Nullable CUstream stream;

    private CollectiveTimes(P2PComm comm, TimedPath path) {
        this.comm = comm;
        this.path = path;
        boolean hasStream = path.isOnStream() || path == TimedPath.IPC_WRAPPED;
        if (hasStream) {
            RawCuda.enter(comm.device().ordinal());
        }
        this.stream = hasStream ? RawCuda.stream() : null;
    }

    /** Names the table that holds an operation's times. torch_times.py names it alike. */
    public static String table(String operation, int ranks) {
        return operation + " on " + ranks + " ranks, µs, by bytes for each rank";
    }

    public static void main(String[] arguments) {
        TimedPath path = TimedPath.valueOf(arguments[0]);
        try (P2PComm comm = P2PComm.fromEnvironment(path.options())) {
            if (path.isOnDevice() && !comm.device().isCuda()) {
                throw new IllegalStateException("rank " + comm.rank() + " has no GPU");
            }
            CollectiveTimes times = new CollectiveTimes(comm, path);
            for (int size = 1; size < arguments.length; size++) {
                times.measure(Workload.ALLGATHER, Long.parseLong(arguments[size]), size == 1);
                times.measure(Workload.ALLREDUCE, Long.parseLong(arguments[size]), size == 1);
            }
        }
    }

    private void measure(Workload workload, long bytes, boolean cold) {
        try (Trial trial =
                new Trial(comm, Setup.ofFloats(workload, path.memory(), comm.device()), bytes / Float.BYTES)) {
            IntConsumer calls = calls(workload == Workload.ALLGATHER, trial);
            Stopwatch.Batch batch = Stopwatch.queued(comm, calls);
            if (cold) {
                Stopwatch.warmUp(batch, Pace.WARM_UP);
            }
            double micros = Pace.WATCH.micros(batch);
            trial.check(() -> calls.accept(1));
            if (comm.rank() == 0) {
                Finding.figure(table(workload.toString(), comm.worldSize()), path.title(), Finding.size(bytes), micros);
            }
        }
    }

    /** Returns what makes so many calls on this path, and waits for the last. */
    private IntConsumer calls(boolean gathers, Trial trial) {
        if (stream == null) {
            return calls -> Stopwatch.repeat(calls, trial::call);
        }
        if (path.isOnStream()) {
            StreamOrdered ordered = CudaBuffers.onStream(comm, stream);
            Supplier<Request<@Nullable Void>> call = gathers
                    ? () -> ordered.allgather(trial.send(), trial.recv())
                    : () -> ordered.allreduce(trial.send(), trial.recv(), ReduceOp.SUM);
            return calls -> {
                for (int queued = 1; queued < calls; queued++) {
                    var _ = call.get();
                }
                call.get().await();
            };
        }
        CommBuffer send = wrapped(trial.send(), stream);
        CommBuffer recv = wrapped(trial.recv(), stream);
        Runnable call = gathers ? () -> comm.allgather(send, recv) : () -> comm.allreduce(send, recv, ReduceOp.SUM);
        return calls -> Stopwatch.repeat(calls, call);
    }

    /** The same memory as if it were the caller's own, which peers may not map. */
    static CommBuffer wrapped(CommBuffer buffer, CUstream stream) {
        return CudaBuffers.wrap(CudaBuffers.pointer(buffer), buffer.type(), buffer.count(), stream);
    }
}
