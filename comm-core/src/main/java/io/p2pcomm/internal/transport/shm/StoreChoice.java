package io.p2pcomm.internal.transport.shm;

/**
 * Chooses between plain and streaming stores for the slots of one size, from what each has cost this rank lately.
 *
 * <p>A plain store has to take its line from the cache of the slot's last reader. That is quick between cores that share
 * a cache, and several times slower between others; a streaming store goes to memory at the same cost either way. The
 * system may move a rank at any time, so the choice is never final. The reader cannot tell which kind was used.
 */
final class StoreChoice {
    /** One fill in so many is timed, as reading the clock would show in short ones. */
    private static final int TIMED_EVERY = 8;

    /** One fill in so many tries the other kind, which may be four times as slow. */
    private static final int TRIAL_EVERY = 256;

    /** So many fills at the start are all timed, and every other one is a trial. */
    private static final int OPENING_FILLS = 8;

    /** Streaming has to be this cheap beside plain stores, since it also costs the reader a trip to memory. */
    private static final double MARGIN = 0.8;

    /** A fill counts as at most this many times the estimate: a longer one was probably interrupted. */
    private static final double OUTLIER = 2;

    private double plainNanosPerByte = Double.POSITIVE_INFINITY;
    private double streamingNanosPerByte = Double.POSITIVE_INFINITY;
    private boolean streaming;
    private long fills;

    /** Whether streaming is the cheaper kind at present. */
    boolean prefersStreaming() {
        return streaming;
    }

    /** Begins a fill, and returns whether it is to stream. */
    boolean next() {
        fills++;
        boolean trial = fills % (fills <= OPENING_FILLS ? 2 : TRIAL_EVERY) == 0;
        return streaming != trial;
    }

    /** Whether the fill that has begun is to be timed and {@linkplain #record recorded}. */
    boolean isTimed() {
        return fills <= OPENING_FILLS || fills % TIMED_EVERY == 0;
    }

    void record(boolean streamed, long nanos, int bytes) {
        double cost = (double) Math.max(nanos, 1) / bytes;
        // Trials are rare, so each counts for more.
        double weight = streamed == streaming ? 0.25 : 0.5;
        if (streamed) {
            streamingNanosPerByte = blend(streamingNanosPerByte, cost, weight);
        } else {
            plainNanosPerByte = blend(plainNanosPerByte, cost, weight);
        }
        streaming = fills >= OPENING_FILLS && streamingNanosPerByte < MARGIN * plainNanosPerByte;
    }

    /** A cost far below the estimate replaces it: nothing makes a copy fast by accident. */
    private static double blend(double estimate, double cost, double weight) {
        return cost * OUTLIER < estimate ? cost : estimate + weight * (Math.min(cost, OUTLIER * estimate) - estimate);
    }
}
