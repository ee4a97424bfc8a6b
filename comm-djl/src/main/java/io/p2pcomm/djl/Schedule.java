package io.p2pcomm.djl;

import ai.djl.training.tracker.Tracker;
import java.util.Arrays;

/**
 * The learning rate of each step. A tracker may keep state, as DJL's {@code MultiFactorTracker} does, and is right only when it
 * is asked for the steps in order. So it is asked once for each, and its answers are kept for a job that goes back.
 */
final class Schedule {
    private final Tracker tracker;
    private float[] rates = new float[64];
    private int known;

    Schedule(Tracker tracker) {
        this.tracker = tracker;
    }

    /** Steps count from 1. */
    synchronized float rateAt(long step) {
        while (known < step) {
            if (known == rates.length) {
                rates = Arrays.copyOf(rates, Math.addExact(known, known / 2));
            }
            rates[known] = tracker.getNewValue(known + 1);
            known++;
        }
        return rates[(int) step - 1];
    }
}
