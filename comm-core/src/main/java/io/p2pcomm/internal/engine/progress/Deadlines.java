package io.p2pcomm.internal.engine.progress;

import java.math.BigDecimal;
import java.time.Duration;
import java.util.concurrent.TimeUnit;

/** Deadlines as {@link System#nanoTime} values. */
public final class Deadlines {
    public static final long NEVER = Long.MAX_VALUE;

    private static final long A_CENTURY = TimeUnit.DAYS.toNanos(36_500);

    private Deadlines() {}

    public static long after(Duration duration) {
        long nanos = nanos(duration);
        return nanos == A_CENTURY ? NEVER : System.nanoTime() + nanos;
    }

    /** A length that is safe to add to a time. */
    public static long nanos(Duration duration) {
        return Math.clamp(TimeUnit.NANOSECONDS.convert(duration), 0, A_CENTURY);
    }

    /** As {@link #nanos}, for a timeout of which zero means that there is none. */
    public static long nanosOrEndless(Duration timeout) {
        return timeout.isZero() ? A_CENTURY : nanos(timeout);
    }

    public static boolean isEndless(long nanos) {
        return nanos == A_CENTURY;
    }

    public static long nanosLeft(long deadline) {
        return deadline == NEVER ? A_CENTURY : deadline - System.nanoTime();
    }

    public static String format(Duration duration) {
        return BigDecimal.valueOf(nanos(duration) / 1_000_000, 3)
                        .stripTrailingZeros()
                        .toPlainString() + " s";
    }
}
