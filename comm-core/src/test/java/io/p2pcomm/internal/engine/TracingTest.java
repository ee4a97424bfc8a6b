package io.p2pcomm.internal.engine;

import static org.junit.jupiter.api.Assertions.assertEquals;

import io.p2pcomm.internal.engine.fault.Notice;
import io.p2pcomm.internal.engine.group.Observation;
import java.time.Duration;
import java.util.List;
import java.util.Optional;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class TracingTest {
    /** A round trip from 0 to {@code nanos}, in the middle of which rank 0, whose offset this is, reads its clock. */
    private static void roundTrip(Tracing clock, long trueOffset, long nanos) {
        clock.onTold(new Notice(Notice.Topic.TIME_TOLD, 0, 0, 0, trueOffset + nanos / 2, new byte[0]), nanos);
    }

    @ParameterizedTest
    @ValueSource(longs = {-7_000_000_000L, 7_000_000_000L})
    void aWrongClockComesWithinTheQuickestRoundTripAndASlowOneDoesNotSpoilIt(long error) {
        Tracing clock = new Tracing(1, new Observation(0, Duration.ZERO, Optional.empty(), false), List.of(), null);
        long trueOffset = clock.offset() + error;
        roundTrip(clock, trueOffset, 50_000_000);
        roundTrip(clock, trueOffset, 100_000);
        roundTrip(clock, trueOffset, 900_000_000);
        assertEquals(50_000, Math.abs(clock.offset() - trueOffset));
    }
}
