package io.p2pcomm.internal.engine.fault;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.p2pcomm.internal.transport.FrameSink.Ending;
import java.time.Duration;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.Collections;
import java.util.List;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Rank 0 of 3 with a timeout of 6 s, on a clock that the test moves. */
class FailureDetectorTest {
    private static final Duration TIMEOUT = Duration.ofSeconds(6);
    private static final long MILLI = 1_000_000;

    private final RecordedLinks links = new RecordedLinks(3);
    private final ScriptedWitnesses witnesses = new ScriptedWitnesses();
    private final List<String> fates = new ArrayList<>();

    /** Close to where the clock wraps round. */
    private long now = Long.MAX_VALUE - 1000 * MILLI;

    private final FailureDetector detector = new FailureDetector(0, 3, links, witnesses, TIMEOUT, TIMEOUT, now);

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
        assertEquals(List.of("0 SILENT", "1 LOST"), fates);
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
        assertEquals(List.of("1 LOST"), fates);
    }

    @Test
    void aClosedConnectionIsNoProofOfAnEndUnlessItWasAnnounced() {
        detector.expectToClose(2);
        detector.onEnd(1, Ending.CLOSED, "closed", now);
        detector.onEnd(2, Ending.CLOSED, "closed", now);
        assertEquals(List.of("1 LOST", "2 LEFT"), fates);
        assertTrue(detector.mayBeRunningApart(1));
        assertFalse(detector.mayBeRunningApart(2));
        assertEquals(List.of(1, 2), links.disconnected);
        assertTrue(detector.livePeers().isEmpty());
    }

    private static BitSet only(int rank) {
        return BitSet.valueOf(new long[] {1L << rank});
    }

    private List<Integer> told(Notice.Topic topic) {
        return links.told.stream()
                .filter(told -> told.notice().topic() == topic)
                .map(RecordedLinks.Told::peer)
                .toList();
    }

    @ParameterizedTest
    @CsvSource({"0, 2 EXITED, true", "2000, 2 LOST, true", "3000, 2 LOST, false"})
    void aNeighbourIsAWitnessOnlyOfAnEndThatComesBeforeAnyVote(long endsAfterMillis, String fate, boolean counts) {
        witnesses.neighbours.set(2);
        witnesses.gone.set(2, endsAfterMillis == 0);
        detector.onEnd(2, Ending.CLOSED, "closed", now);
        run(endsAfterMillis);
        witnesses.gone.set(2);
        run(100);

        assertEquals(List.of(fate), fates);
        assertEquals(counts, detector.hasEnded(2));
        assertEquals(counts ? List.of(1) : List.of(), told(Notice.Topic.ENDED));
        assertEquals(List.of(2), links.disconnected);
    }

    @Test
    void aNeighbourThatHasLostThisRankIsNotWatched() {
        witnesses.neighbours.set(2);
        detector.onNotice(2, Notice.of(Notice.Topic.CUT_OFF, 0, 0, ""), now);
        witnesses.gone.set(2);
        detector.onEnd(2, Ending.CLOSED, "closed", now);
        run(100);
        assertEquals(List.of("2 LOST"), fates);
        assertFalse(detector.hasEnded(2));
    }

    @Test
    void aNeighboursEndIsKeptFromThoseThatItsVoteLeftOut() {
        witnesses.neighbours.set(2);
        detector.onNotice(2, new Notice(Notice.Topic.LEAVES_OUT, 0, 0, 0, 0, only(1).toByteArray()), now);
        witnesses.gone.set(2);
        detector.onEnd(2, Ending.CLOSED, "closed", now);
        assertTrue(detector.hasEnded(2));
        assertEquals(List.of(), told(Notice.Topic.ENDED));
    }

    @Test
    void aLaunchersWordFailsNoCallButCountsOnceTheRankIsDown() {
        witnesses.seenByLauncher.set(2);
        run(100);
        assertEquals(List.of(), fates);
        run(6100);
        assertEquals(List.of("2 SILENT"), fates);
        assertTrue(detector.hasEnded(2));
    }

    @Test
    void aVoteWaitsForAWitnessOnlyIfItNeedsOneAndOnlySoLong() {
        detector.onEnd(2, Ending.CLOSED, "closed", now);
        assertFalse(detector.leaveOut(only(2), false, now + 4900 * MILLI));
        assertEquals(new BitSet(), witnesses.leftOut);
        assertTrue(detector.leaveOut(only(2), true, now));
        assertTrue(detector.leaveOut(only(2), false, now + 5000 * MILLI));
    }

    @Test
    void aVoteWithoutALivingNeighbourWaitsLongerThanThatNeighbourWatches() {
        witnesses.neighbours.set(2);
        detector.onEnd(2, Ending.CLOSED, "closed", now);
        assertEquals(List.of(2), told(Notice.Topic.CUT_OFF));
        assertFalse(detector.leaveOut(only(2), true, now + 4900 * MILLI));
        assertTrue(detector.leaveOut(only(2), true, now + 5000 * MILLI));
    }

    @Test
    void allWitnessesKnowOfAVoteBeforeItIsCast() {
        witnesses.neighbours.set(1);
        witnesses.full = true;
        assertFalse(detector.leaveOut(only(2), true, now));
        witnesses.full = false;
        assertTrue(detector.leaveOut(only(2), true, now));

        assertEquals(only(2), witnesses.leftOut);
        assertEquals(List.of(1), told(Notice.Topic.LEAVES_OUT));
        assertEquals(List.of(2), links.evicted);
    }

    @Test
    void aFateIsFinal() {
        detector.onEnd(1, Ending.BROKEN, "no route", now);
        detector.onGoodbye(1);
        detector.onEnd(1, Ending.CLOSED, "closed", now);
        assertEquals(List.of("1 SILENT"), fates);
    }
}
