package io.p2pcomm.internal.kit.program;

import io.p2pcomm.CommBuffer;
import io.p2pcomm.P2PComm;
import io.p2pcomm.ReduceOp;
import io.p2pcomm.internal.kit.report.Finding;
import java.util.Arrays;
import java.util.List;

/**
 * One rank of a job that times allgather and allreduce on float32. After each size, a call with new input has every
 * element checked. Arguments: PATH BYTES_FOR_EACH_RANK...
 */
public final class CollectiveTimes {
    private final P2PComm comm;
    private final TimedPath path;
    private final CommBuffer send;
    private final CommBuffer receive;
    private int round;

    private CollectiveTimes(P2PComm comm, TimedPath path, long largestCount) {
        this.comm = comm;
        this.path = path;
        this.send = path.allocate(comm, largestCount);
        this.receive = path.allocate(comm, largestCount * comm.worldSize());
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
        double micros = measure(mine, cold, () -> comm.allgather(mine, all));
        for (int owner = 0; owner < comm.worldSize(); owner++) {
            Ramp.of(owner, round).check(all.slice(owner * count, count), "allgather of " + count + " from " + owner);
        }
        report("allgather", count, micros);
    }

    private void allreduce(long count, boolean cold) {
        CommBuffer mine = send.slice(0, count);
        CommBuffer sums = receive.slice(0, count);
        double micros = measure(mine, cold, () -> comm.allreduce(mine, sums, ReduceOp.SUM));
        Ramp.sum(comm.worldSize(), round).check(sums, "allreduce of " + count);
        report("allreduce", count, micros);
    }

    /** Times a call, and then makes it once more on the input of a new round. */
    private double measure(CommBuffer input, boolean cold, Runnable call) {
        if (cold) {
            Stopwatch.warmUp(comm, call);
        }
        double micros = Stopwatch.microsTogether(comm, call);
        Ramp.of(comm.rank(), ++round).writeTo(input);
        call.run();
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
