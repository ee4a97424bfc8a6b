package io.p2pcomm.internal.cli.launch;

import static io.p2pcomm.internal.cli.launch.Cancellation.SIGINT;
import static io.p2pcomm.internal.cli.launch.Cancellation.SIGTERM;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.time.Duration;
import java.util.Optional;
import org.junit.jupiter.api.Test;

class CancellationTest {
    private static final long SECOND = 1_000_000_000;

    private Cancellation cancellation = new Cancellation(FailurePolicy.DEFAULT);

    @Test
    void sigtermLeaves25SecondsHoweverOftenItComes() {
        assertFalse(cancellation.isOverdue(99 * SECOND));
        cancellation.request(SIGTERM, 0);
        cancellation.request(SIGTERM, 10 * SECOND);
        assertEndsAt(25);
    }

    @Test
    void ctrlCLeaves3SecondsAlsoIfAWrapperRepeatsIt() {
        cancellation.request(SIGINT, 0);
        cancellation.request(SIGINT, 1000);
        assertEndsAt(3);
        assertEquals(130, cancellation.status());
    }

    @Test
    void ctrlCShortensTheGraceOfASigterm() {
        cancellation.request(SIGTERM, 0);
        cancellation.request(SIGINT, 5 * SECOND);
        assertEndsAt(8);
        assertEquals(143, cancellation.status());
    }

    @Test
    void aChosenGraceHoldsForCtrlCUntilItIsPressedAgain() {
        cancellation = new Cancellation(new FailurePolicy(false, 0, 0, Optional.of(Duration.ofSeconds(90))));
        cancellation.request(SIGINT, 0);
        assertEndsAt(90);
        cancellation.request(SIGINT, 7 * SECOND);
        assertEndsAt(7);
    }

    private void assertEndsAt(long seconds) {
        assertFalse(cancellation.isOverdue(seconds * SECOND - 1));
        assertTrue(cancellation.isOverdue(seconds * SECOND));
    }
}
