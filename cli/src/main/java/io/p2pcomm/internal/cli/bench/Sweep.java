package io.p2pcomm.internal.cli.bench;

import io.p2pcomm.DataType;
import io.p2pcomm.P2PComm;
import io.p2pcomm.ReduceOp;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.function.Consumer;

/**
 * Times an operation over a range of sizes.
 *
 * @param iterations timed calls for each size; 0 for as many as fill {@link #BATCH_SECONDS}
 * @param warmups untimed calls before them; unless 0, the JIT compiler also gets {@link #JIT_SECONDS} first
 */
public record Sweep(long minBytes, long maxBytes, int factor, int iterations, int warmups) {
    private static final double BATCH_SECONDS = 0.05;
    private static final double JIT_SECONDS = 1;

    /** One row of the table. The time is the mean for a call, on the slowest rank; {@code wrong} is over all ranks. */
    public record Result(long bytes, long count, DataType type, double seconds, double busFactor, long wrong) {
        double algorithmGigabytesPerSecond() {
            return bytes / seconds / 1e9;
        }
    }

    /** Refuses a range that is empty or endless. */
    public Sweep {
        if (minBytes > maxBytes) {
            throw new IllegalArgumentException("-b " + minBytes + " is more than -e " + maxBytes);
        } else if (factor < 2) {
            throw new IllegalArgumentException("-f has to be at least 2, not " + factor);
        } else if (iterations < 0 || warmups < 0) {
            throw new IllegalArgumentException("a number of calls cannot be negative");
        }
    }

    /** A collective. Hands each row on as soon as it is measured. */
    public void run(P2PComm comm, Setup setup, Consumer<Result> rows) {
        int blocks = setup.workload().blocks(comm.worldSize());
        long unitBytes = (long) blocks * setup.type().byteSize();
        List<Long> counts = setup.workload() == Workload.BARRIER ? List.of(0L) : counts(unitBytes);
        if (warmups > 0) {
            try (Trial trial = new Trial(comm, setup, counts.getFirst())) {
                timeFor(comm, trial, JIT_SECONDS / 2);
            }
        }
        for (long count : counts) {
            try (Trial trial = new Trial(comm, setup, count)) {
                for (int i = 0; i < warmups; i++) {
                    trial.call();
                }
                double seconds = iterations > 0 ? time(comm, trial, iterations) : timeFor(comm, trial, BATCH_SECONDS);
                long wrong = comm.allreduce(trial.check(), ReduceOp.SUM);
                double busFactor = setup.workload().busFactor(comm.worldSize());
                rows.accept(new Result(count * unitBytes, count, setup.type(), seconds, busFactor, wrong));
            }
        }
    }

    /** Sizes are rounded down to whole elements for every rank, but not to none. */
    List<Long> counts(long unitBytes) {
        List<Long> counts = new ArrayList<>();
        for (long bytes = minBytes; ; bytes = Math.max(1, bytes * factor)) {
            counts.add(bytes == 0 ? 0 : Math.max(1, bytes / unitBytes));
            if (bytes > maxBytes / factor || maxBytes == 0) {
                return counts.stream().distinct().toList();
            }
        }
    }

    /** Doubles the number of calls until they last long enough. All ranks see the same times, so they stop together. */
    private static double timeFor(P2PComm comm, Trial trial, double atLeastSeconds) {
        for (long calls = 2; ; calls *= 2) {
            double seconds = time(comm, trial, calls);
            if (seconds * calls >= atLeastSeconds) {
                return seconds;
            }
        }
    }

    private static double time(P2PComm comm, Trial trial, long calls) {
        comm.barrier();
        long start = System.nanoTime();
        for (long i = 0; i < calls; i++) {
            trial.call();
        }
        long nanos = System.nanoTime() - start;
        return Arrays.stream(comm.allgather(nanos)).max().orElseThrow() / 1e9 / calls;
    }
}
