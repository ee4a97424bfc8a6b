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
    private static final int TIMED_EVERY = 32;

    /**
     * One copy in so many tries another kind, which may be four times as slow. When one kind turns out much cheaper than
     * it was, the other estimates are out of date too. The gap then starts short again, and doubles with each trial.
     */
    private static final int LONGEST_TRIAL_GAP = 512;

    private static final int SHORTEST_TRIAL_GAP = 8;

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
    private long trials;
    private long lastTrial;
    private int trialGap = SHORTEST_TRIAL_GAP;

    StoreChoice(boolean mayStream) {
        kinds = mayStream ? STORES.length : Store.STREAMING.ordinal();
        Arrays.fill(nanosPerByte, Double.POSITIVE_INFINITY);
    }

    /** Begins a copy, and returns its kind of store. */
    Store next() {
        if (++copies <= OPENING_COPIES) {
            return STORES[(int) copies % kinds];
        }
        if (copies - lastTrial < trialGap) {
            return cheapest;
        }
        lastTrial = copies;
        trialGap = Math.min(2 * trialGap, LONGEST_TRIAL_GAP);
        int other = 1 + (int) (++trials % (kinds - 1));
        return STORES[(cheapest.ordinal() + other) % kinds];
    }

    /** Whether the copy that has begun is to be timed and {@linkplain #record recorded}. */
    boolean isTimed() {
        return copies <= OPENING_COPIES || copies == lastTrial || copies % TIMED_EVERY == 0;
    }

    void record(Store store, long nanos, long bytes) {
        double cost = (store == Store.STREAMING ? STREAMING_HANDICAP : 1) * Math.max(nanos, 1) / bytes;
        if (cost * OUTLIER < nanosPerByte[store.ordinal()]) {
            trialGap = SHORTEST_TRIAL_GAP;
        }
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
