package io.p2pcomm.internal.kit.program;

import io.p2pcomm.internal.cli.bench.Stopwatch;
import java.time.Duration;

/** How long the kit's programs spend on a figure. */
public final class Pace {
    /** Set in the environment of a quick run, whose batches are short and whose code is not warmed up. */
    public static final String QUICK_VARIABLE = "KIT_QUICK";

    static final boolean QUICK = System.getenv(QUICK_VARIABLE) != null;
    static final Stopwatch WATCH =
            QUICK ? new Stopwatch(Duration.ofNanos(200_000), 1) : new Stopwatch(Duration.ofMillis(10), 5);
    static final Duration WARM_UP = Duration.ofMillis(QUICK ? 0 : 300);

    private Pace() {}
}
