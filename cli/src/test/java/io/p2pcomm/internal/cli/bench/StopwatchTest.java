package io.p2pcomm.internal.cli.bench;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.Test;

/** The batches here only say how long they took, so nothing depends on a clock. */
class StopwatchTest {
    private final Stopwatch watch = new Stopwatch(Duration.ofMillis(10), 5);
    private final List<String> log = new ArrayList<>();

    private Stopwatch.Batch taking(String name, long nanosEach) {
        return calls -> {
            log.add(name + calls);
            return calls * nanosEach;
        };
    }

    @Test
    void eachContenderFillsItsBatchAndThenTheyTakeTurns() {
        assertArrayEquals(
                new double[] {1000, 4000}, watch.micros(List.of(taking("a", 1_000_000), taking("b", 4_000_000))));
        assertTrue(String.join(" ", log).endsWith("b4" + " a16 b4".repeat(4)), log.toString());
    }

    @Test
    void oneSlowBatchDoesNotCount() {
        Stopwatch.Batch steady = taking("a", 20_000_000);
        assertEquals(20_000, watch.micros(calls -> steady.nanos(calls) * (log.size() == 4 ? 100 : 1)));
    }

    @Test
    void longCallsAreTimedThreeTimes() {
        assertEquals(3, watch.microsByTurn(List.of(taking("a", 200_000_000)))[0].length);
    }
}
