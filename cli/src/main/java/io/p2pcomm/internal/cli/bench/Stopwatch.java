package io.p2pcomm.internal.cli.bench;

import io.p2pcomm.P2PComm;
import io.p2pcomm.ReduceOp;
import java.time.Duration;
import java.util.Arrays;
import java.util.List;
import java.util.function.IntConsumer;

/**
 * The one way in which bench, the GPU kit and the measuring scripts time a call: in batches of many calls, of which the median
 * counts.
 *
 * @param batchTime a batch has as many calls as last this long, and at least one
 * @param batches how many are timed; but three are enough of batches that take over 100 ms, as those vary little
 */
public record Stopwatch(Duration batchTime, int batches) {
    private static final long LONG_BATCH_NANOS = 100_000_000;
    private static final int LONG_BATCHES = 3;

    /** Something to time. */
    @FunctionalInterface
    public interface Batch {
        /** Makes so many calls, and returns how long they took. */
        long nanos(int calls);
    }

    /** A call in this process alone. */
    public static Batch alone(Runnable call) {
        return calls -> nanos(() -> repeat(calls, call));
    }

    /** A call that all ranks make. A batch counts as its slowest rank's, so they all decide alike what to time next. */
    public static Batch together(P2PComm comm, Runnable call) {
        return queued(comm, calls -> repeat(calls, call));
    }

    /** As {@link #together}, for work that is queued so many times and then waited for once. */
    public static Batch queued(P2PComm comm, IntConsumer batch) {
        return calls -> {
            comm.barrier();
            return comm.allreduce(nanos(() -> batch.accept(calls)), ReduceOp.MAX);
        };
    }

    /** Makes calls for at least so long, so that the JIT compiler has seen enough of them. */
    public static void warmUp(Batch batch, Duration time) {
        long nanos = 0;
        for (int calls = 1; nanos < time.toNanos(); calls *= 2) {
            nanos += batch.nanos(calls);
        }
    }

    /** Returns the microseconds for one call. */
    public double micros(Batch batch) {
        return micros(List.of(batch))[0];
    }

    /** Returns the microseconds for one call of each contender. */
    public double[] micros(List<Batch> contenders) {
        return Arrays.stream(microsByTurn(contenders))
                .mapToDouble(Stopwatch::median)
                .toArray();
    }

    /** The contenders take turns, so that a change in the machine hits all alike. Returns each one's time at each turn. */
    public double[][] microsByTurn(List<Batch> contenders) {
        int[] calls = new int[contenders.size()];
        long[] firstNanos = new long[calls.length];
        for (int i = 0; i < calls.length; i++) {
            Batch batch = contenders.get(i);
            // The first call may connect, map or compile.
            var _ = batch.nanos(1);
            calls[i] = 1;
            while ((firstNanos[i] = batch.nanos(calls[i])) < batchTime.toNanos()) {
                calls[i] *= firstNanos[i] < batchTime.toNanos() / 8 ? 8 : 2;
            }
        }
        boolean isLong = Arrays.stream(firstNanos).allMatch(nanos -> nanos > LONG_BATCH_NANOS);
        double[][] micros = new double[calls.length][isLong ? Math.min(batches, LONG_BATCHES) : batches];
        for (int turn = 0; turn < micros[0].length; turn++) {
            for (int i = 0; i < calls.length; i++) {
                micros[i][turn] = (turn == 0 ? firstNanos[i] : contenders.get(i).nanos(calls[i])) / 1e3 / calls[i];
            }
        }
        return micros;
    }

    public static double median(double[] values) {
        return Arrays.stream(values).sorted().toArray()[values.length / 2];
    }

    public static long nanos(Runnable work) {
        long start = System.nanoTime();
        work.run();
        return System.nanoTime() - start;
    }

    public static void repeat(int calls, Runnable call) {
        for (int i = 0; i < calls; i++) {
            call.run();
        }
    }
}
