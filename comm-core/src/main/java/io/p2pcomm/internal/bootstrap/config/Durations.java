package io.p2pcomm.internal.bootstrap.config;

import java.math.BigDecimal;
import java.time.Duration;
import java.util.Locale;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** Timeouts as people type and read them. */
public final class Durations {
    /** Long enough to mean "never", and short enough to add to {@link System#nanoTime}. */
    private static final Duration LONGEST = Duration.ofDays(100 * 365);

    private Durations() {}

    public static Duration parse(String text) {
        Duration time = parseOrZero(text);
        if (time.isZero()) {
            throw new IllegalArgumentException("a timeout must be positive");
        }
        return time;
    }

    public static Duration parseOrZero(String text) {
        Matcher match =
                Pattern.compile("([0-9]+(?:\\.[0-9]+)?) *(ms|s|m|min|h|)").matcher(text.toLowerCase(Locale.ROOT));
        if (!match.matches()) {
            throw new IllegalArgumentException("expected a time such as 500ms, 30s, 10m or 2h");
        }
        double unitNanos = switch (match.group(2)) {
            case "ms" -> 1e6;
            case "m", "min" -> 60e9;
            case "h" -> 3600e9;
            default -> 1e9;
        };
        return Duration.ofNanos(Math.round(Double.parseDouble(match.group(1)) * unitNanos));
    }

    public static Duration capped(Duration timeout) {
        return timeout.compareTo(LONGEST) > 0 ? LONGEST : timeout;
    }

    public static String format(Duration time) {
        return BigDecimal.valueOf(time.toMillis(), 3).stripTrailingZeros().toPlainString() + " s";
    }
}
