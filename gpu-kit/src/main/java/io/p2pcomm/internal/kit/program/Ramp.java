package io.p2pcomm.internal.kit.program;

import io.p2pcomm.CommBuffer;
import java.util.Arrays;
import java.util.function.IntUnaryOperator;

/**
 * Test data for a buffer of any size on any device: small whole numbers, whose sums are exact, that repeat with a prime
 * period, so that a block in the wrong place shows.
 */
final class Ramp {
    private static final int PERIOD = 1021;
    private static final int CHUNK = PERIOD * 1024;

    private final IntUnaryOperator element;

    private Ramp(IntUnaryOperator element) {
        this.element = element;
    }

    /** Returns what a rank sends in a round. */
    static Ramp of(int rank, int round) {
        return new Ramp(index -> (index + 31 * rank + round) % PERIOD);
    }

    /** Returns the sum of what so many ranks send in a round. */
    static Ramp sum(int ranks, int round) {
        return new Ramp(index -> {
            int sum = 0;
            for (int rank = 0; rank < ranks; rank++) {
                sum += of(rank, round).element.applyAsInt(index);
            }
            return sum;
        });
    }

    void writeTo(CommBuffer buffer) {
        CommBuffer chunk = CommBuffer.of(chunk(buffer.count()));
        for (long at = 0; at < buffer.count(); at += CHUNK) {
            long count = Math.min(CHUNK, buffer.count() - at);
            chunk.slice(0, count).copyTo(buffer.slice(at, count));
        }
    }

    /** Compares every element, and throws at the first that is wrong. */
    void check(CommBuffer buffer, String what) {
        float[] expected = chunk(buffer.count());
        float[] actual = new float[expected.length];
        for (long at = 0; at < buffer.count(); at += CHUNK) {
            int count = (int) Math.min(CHUNK, buffer.count() - at);
            buffer.slice(at, count).copyTo(CommBuffer.of(actual).slice(0, count));
            int wrong = Arrays.mismatch(expected, 0, count, actual, 0, count);
            if (wrong >= 0) {
                throw new IllegalStateException(
                        what + ": element " + (at + wrong) + " is " + actual[wrong] + ", not " + expected[wrong]);
            }
        }
    }

    private float[] chunk(long count) {
        float[] values = new float[(int) Math.min(CHUNK, count)];
        for (int i = 0; i < values.length; i++) {
            values[i] = i < PERIOD ? element.applyAsInt(i) : values[i - PERIOD];
        }
        return values;
    }
}
