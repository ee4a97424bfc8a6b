package io.p2pcomm.internal.cli.bench;

import io.p2pcomm.DataType;
import io.p2pcomm.P2PComm;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Consumer;

/**
 * Times an operation over a range of sizes.
 *
 * @param iterations timed calls for each size; 0 for as many as fill a batch of {@link #WATCH}
 * @param warmups untimed calls before them; unless 0, the JIT compiler also gets {@link #JIT_TIME} first
 */
public record Sweep(long minBytes, long maxBytes, int factor, int iterations, int warmups) {
    private static final Stopwatch WATCH = new Stopwatch(Duration.ofMillis(50), 1);
    private static final Duration JIT_TIME = Duration.ofSeconds(1);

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
                Stopwatch.warmUp(Stopwatch.together(comm, trial::call), JIT_TIME);
            }
        }
        for (long count : counts) {
            try (Trial trial = new Trial(comm, setup, count)) {
                Stopwatch.repeat(warmups, trial::call);
                Stopwatch.Batch batch = Stopwatch.together(comm, trial::call);
                double seconds =
                        iterations > 0 ? batch.nanos(iterations) / 1e9 / iterations : WATCH.micros(batch) / 1e6;
                long wrong = trial.countWrong(trial::call);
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
}
