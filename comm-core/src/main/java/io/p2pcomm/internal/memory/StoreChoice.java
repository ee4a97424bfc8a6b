package io.p2pcomm.internal.memory;

import java.util.Arrays;

/**
 * Chooses the {@link Store} for a series of like copies, from what each kind has cost lately. That depends on the processor,
 * and on whether the two ranks' cores share a cache. The system may move a rank at any time, so no choice is final.
 */
@SuppressWarnings("EnumOrdinal") // Indexes the costs.
final class StoreChoice {
    private static final Store[] STORES = Store.values();

    /** One copy in so many is timed, as reading the clock would show in short ones. */
    private static final int TIMED_EVERY = 8;

    /** One copy in so many tries another kind, which may be four times as slow. */
    private static final int TRIAL_EVERY = 128;

    /** So many copies at the start take the kinds in turn. */
    private static final int OPENING_COPIES = 12;

    /** Streaming counts as this much dearer than it was timed, since it also costs the reader a trip to memory. */
    private static final double STREAMING_HANDICAP = 1.25;

    /** A copy counts as at most this many times the estimate: a longer one was probably interrupted. */
    private static final double OUTLIER = 2;

    private final double[] nanosPerByte = new double[STORES.length];
    private final int kinds;
    private Store cheapest = Store.PLAIN;
    private long copies;

    StoreChoice(boolean mayStream) {
        kinds = mayStream ? STORES.length : Store.STREAMING.ordinal();
        Arrays.fill(nanosPerByte, Double.POSITIVE_INFINITY);
    }

    /** Begins a copy, and returns its kind of store. */
    Store next() {
        if (++copies <= OPENING_COPIES) {
            return STORES[(int) copies % kinds];
        }
        if (copies % TRIAL_EVERY != 0) {
            return cheapest;
        }
        int other = 1 + (int) (copies / TRIAL_EVERY % (kinds - 1));
        return STORES[(cheapest.ordinal() + other) % kinds];
    }

    /** Whether the copy that has begun is to be timed and {@linkplain #record recorded}. */
    boolean isTimed() {
        return copies <= OPENING_COPIES || copies % TIMED_EVERY == 0;
    }

    void record(Store store, long nanos, long bytes) {
        double cost = (store == Store.STREAMING ? STREAMING_HANDICAP : 1) * Math.max(nanos, 1) / bytes;
        // Trials are rare, so each counts for more.
        nanosPerByte[store.ordinal()] = blend(nanosPerByte[store.ordinal()], cost, store == cheapest ? 0.25 : 0.5);
        for (Store other : STORES) {
            if (isCheaper(other, cheapest)) {
                cheapest = other;
            }
        }
    }

    boolean isCheaper(Store one, Store other) {
        return nanosPerByte[one.ordinal()] < nanosPerByte[other.ordinal()];
    }

    /** A cost far below the estimate replaces it: nothing makes a copy fast by accident. */
    private static double blend(double estimate, double cost, double weight) {
        return cost * OUTLIER < estimate ? cost : estimate + weight * (Math.min(cost, OUTLIER * estimate) - estimate);
    }
}
