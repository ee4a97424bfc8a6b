package io.p2pcomm.internal.kit.program;

import io.p2pcomm.CommBuffer;
import io.p2pcomm.P2PComm;
import io.p2pcomm.ReduceOp;
import io.p2pcomm.Request;
import io.p2pcomm.StreamOrdered;
import io.p2pcomm.cuda.CudaBuffers;
import io.p2pcomm.internal.kit.report.Finding;
import java.util.Arrays;
import java.util.List;
import java.util.function.IntConsumer;
import org.jspecify.annotations.Nullable;

/**
 * One rank of a job that times allgather and allreduce on float32. After each size, a call with new input has every
 * element checked. Arguments: PATH BYTES_FOR_EACH_RANK...
 */
public final class CollectiveTimes {
    private final P2PComm comm;
    private final TimedPath path;
    private final CommBuffer send;
    private final CommBuffer receive;
    private final @Nullable StreamOrdered ordered;
    private @Nullable Request<@Nullable Void> latest;
    private int round;

    private CollectiveTimes(P2PComm comm, TimedPath path, long largestCount) {
        this.comm = comm;
        this.path = path;
        this.send = path.allocate(comm, largestCount);
        this.receive = path.allocate(comm, largestCount * comm.worldSize());
        if (path.isOnStream()) {
            RawCuda.enter(comm.device().ordinal());
        }
        this.ordered = path.isOnStream() ? CudaBuffers.onStream(comm, RawCuda.stream()) : null;
    }

    /** Names the table that holds an operation's times. torch_times.py names it alike. */
    public static String table(String operation, int ranks) {
        return operation + " on " + ranks + " ranks, µs, by bytes for each rank";
    }

    public static void main(String[] arguments) {
        TimedPath path = TimedPath.valueOf(arguments[0]);
        List<Long> counts = Arrays.stream(arguments)
                .skip(1)
                .map(bytes -> Long.parseLong(bytes) / Float.BYTES)
                .toList();
        try (P2PComm comm = P2PComm.fromEnvironment(path.options())) {
            if (path.isOnDevice() && !comm.device().isCuda()) {
                throw new IllegalStateException("rank " + comm.rank() + " has no GPU");
            }
            CollectiveTimes times = new CollectiveTimes(comm, path, counts.getLast());
            Ramp.of(comm.rank(), 0).writeTo(times.send);
            for (long count : counts) {
                times.allgather(count, count == counts.getFirst());
                times.allreduce(count, count == counts.getFirst());
            }
        }
    }

    private void allgather(long count, boolean cold) {
        CommBuffer mine = send.slice(0, count);
        CommBuffer all = receive.slice(0, count * comm.worldSize());
        double micros = measure(mine, cold, () -> {
            if (ordered == null) {
                comm.allgather(mine, all);
            } else {
                latest = ordered.allgather(mine, all);
            }
        });
        for (int owner = 0; owner < comm.worldSize(); owner++) {
            Ramp.of(owner, round).check(all.slice(owner * count, count), "allgather of " + count + " from " + owner);
        }
        report("allgather", count, micros);
    }

    private void allreduce(long count, boolean cold) {
        CommBuffer mine = send.slice(0, count);
        CommBuffer sums = receive.slice(0, count);
        double micros = measure(mine, cold, () -> {
            if (ordered == null) {
                comm.allreduce(mine, sums, ReduceOp.SUM);
            } else {
                latest = ordered.allreduce(mine, sums, ReduceOp.SUM);
            }
        });
        Ramp.sum(comm.worldSize(), round).check(sums, "allreduce of " + count);
        report("allreduce", count, micros);
    }

    /** Times a call, and then makes it once more on the input of a new round. */
    private double measure(CommBuffer input, boolean cold, Runnable call) {
        IntConsumer batch = calls -> {
            Stopwatch.repeat(calls, call);
            if (latest != null) {
                latest.await();
            }
        };
        if (cold) {
            Stopwatch.warmUp(comm, () -> batch.accept(1));
        }
        double micros = Stopwatch.microsInBatches(comm, batch);
        Ramp.of(comm.rank(), ++round).writeTo(input);
        batch.accept(1);
        return micros;
    }

    /** The barrier keeps a figure out of the report unless every rank found its result right. */
    private void report(String operation, long count, double micros) {
        comm.barrier();
        if (comm.rank() == 0) {
            Finding.figure(table(operation, comm.worldSize()), path.title(), Finding.size(count * Float.BYTES), micros);
        }
    }
}
