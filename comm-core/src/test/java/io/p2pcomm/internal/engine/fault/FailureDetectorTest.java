package io.p2pcomm.internal.engine.fault;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.p2pcomm.internal.transport.FrameSink.Ending;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

/** Rank 0 of 3 with a timeout of 6 s, on a clock that the test moves. */
class FailureDetectorTest {
    private static final Duration TIMEOUT = Duration.ofSeconds(6);
    private static final long MILLI = 1_000_000;

    private final RecordedLinks links = new RecordedLinks();
    private final List<String> fates = new ArrayList<>();

    /** Close to where the clock wraps round. */
    private long now = Long.MAX_VALUE - 1000 * MILLI;

    private final FailureDetector detector = new FailureDetector(0, 3, links, TIMEOUT, TIMEOUT, now);

    @BeforeEach
    void listen() {
        detector.reportTo(fate -> fates.add(fate.culprit() + " " + fate.kind()));
        links.talking.set(1);
    }

    private void run(long millis) {
        for (long passed = 0; passed < millis; passed += 50) {
            now += 50 * MILLI;
            detector.tick(now);
        }
    }

    @Test
    void aSilentPeerIsGivenUpJustAfterTheTimeoutAndTold() {
        run(6000);
        assertEquals(List.of(), fates);
        run(50);
        assertEquals(List.of("2 SILENT"), fates);
        assertEquals(List.of(2), links.evicted);
        assertEquals(List.of(), links.disconnected);
    }

    @Test
    void aPeerGetsSixHeartbeatsInATimeout() {
        run(6000);
        assertEquals(6, Collections.frequency(links.heartbeats, 1));
        assertFalse(links.heartbeats.contains(0));
    }

    @Test
    void aFullLinkIsToldOnceItHasRoom() {
        links.full = true;
        run(7000);
        links.full = false;
        run(200);
        assertEquals(List.of(2), links.evicted);
    }

    @Test
    void timeInWhichThisRankWasStoppedDoesNotCountAgainstItsPeers() {
        now += 60_000 * MILLI;
        run(5000);
        assertEquals(List.of(), fates);
    }

    @Test
    void aRankThatWakesToClosedConnectionsBlamesItself() {
        now += 60_000 * MILLI;
        detector.onEnd(1, Ending.CLOSED, "closed", now);
        assertEquals(List.of("0 SILENT", "1 EXITED"), fates);
    }

    @Test
    void aRankThatWaitsForItsDeviceKeepsBeatingAndBlamesNobody() {
        for (int i = 0; i < 600; i++) {
            now += 100 * MILLI;
            detector.keepAlive(now);
        }
        assertEquals(60, Collections.frequency(links.heartbeats, 2));
        run(50);
        detector.onEnd(1, Ending.CLOSED, "closed", now);
        assertEquals(List.of("1 EXITED"), fates);
    }

    @Test
    void aClosedConnectionIsADeathUnlessItWasAnnounced() {
        detector.expectToClose(2);
        detector.onEnd(1, Ending.CLOSED, "closed", now);
        detector.onEnd(2, Ending.CLOSED, "closed", now);
        assertEquals(List.of("1 EXITED", "2 LEFT"), fates);
        assertEquals(List.of(1, 2), links.disconnected);
        assertTrue(detector.livePeers().isEmpty());
    }

    @Test
    void aFateIsFinal() {
        detector.onEnd(1, Ending.BROKEN, "no route", now);
        detector.onGoodbye(1);
        detector.onEnd(1, Ending.CLOSED, "closed", now);
        assertEquals(List.of("1 SILENT"), fates);
    }
}
