package io.p2pcomm.internal.kit.program;

import io.p2pcomm.P2PComm;
import io.p2pcomm.ReduceOp;
import java.util.Arrays;
import java.util.function.IntConsumer;
import java.util.function.IntToLongFunction;

/** The kit's one method of timing: the median of five batches, each of as many calls as last 10 ms or more. */
public final class Stopwatch {
    /** Set in the environment of a quick run, whose batches are short and whose code is hardly warmed up. */
    public static final String QUICK_VARIABLE = "KIT_QUICK";

    static final boolean QUICK = System.getenv(QUICK_VARIABLE) != null;

    private static final long BATCH_NANOS = QUICK ? 200_000 : 10_000_000;
    private static final long WARM_UP_NANOS = QUICK ? 0 : 400_000_000;

    /** Calls that take this long vary little, and five of them would cost the run too much. */
    private static final long LONG_BATCH_NANOS = 100_000_000;

    private Stopwatch() {}

    /** Returns the microseconds for one call, given a batch that makes so many calls and returns its nanoseconds. */
    static double micros(IntToLongFunction batch) {
        var _ = batch.applyAsLong(1);
        int calls = 1;
        long nanos = batch.applyAsLong(calls);
        while (nanos < BATCH_NANOS) {
            calls *= nanos < BATCH_NANOS / 8 ? 8 : 2;
            nanos = batch.applyAsLong(calls);
        }
        long[] batches = new long[QUICK ? 1 : nanos < LONG_BATCH_NANOS ? 5 : 3];
        batches[0] = nanos;
        for (int i = 1; i < batches.length; i++) {
            batches[i] = batch.applyAsLong(calls);
        }
        Arrays.sort(batches);
        return batches[batches.length / 2] / 1e3 / calls;
    }

    /** Times a call in this process alone. */
    static double microsAlone(Runnable call) {
        return micros(calls -> nanos(() -> repeat(calls, call)));
    }

    /** A collective. Times a call that all ranks make; a batch counts as its slowest rank's. */
    static double microsTogether(P2PComm comm, Runnable call) {
        return microsInBatches(comm, calls -> repeat(calls, call));
    }

    /** A collective, for work that is queued so many times and then waited for once. */
    static double microsInBatches(P2PComm comm, IntConsumer batch) {
        return micros(calls -> slowestNanos(comm, () -> batch.accept(calls)));
    }

    /** A collective. Makes a call until the JIT compiler has seen enough of it. */
    static void warmUp(P2PComm comm, Runnable call) {
        long nanos = 0;
        while (nanos < WARM_UP_NANOS) {
            nanos += slowestNanos(comm, () -> repeat(50, call));
        }
    }

    static long nanos(Runnable work) {
        long start = System.nanoTime();
        work.run();
        return System.nanoTime() - start;
    }

    static void repeat(int calls, Runnable call) {
        for (int i = 0; i < calls; i++) {
            call.run();
        }
    }

    private static long slowestNanos(P2PComm comm, Runnable work) {
        comm.barrier();
        return comm.allreduce(nanos(work), ReduceOp.MAX);
    }
}
