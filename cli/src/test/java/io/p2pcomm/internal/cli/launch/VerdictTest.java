package io.p2pcomm.internal.cli.launch;

import static org.junit.jupiter.api.Assertions.assertEquals;

import io.p2pcomm.internal.cli.rank.Note;
import java.util.List;
import org.junit.jupiter.api.Test;

class VerdictTest {
    private static final Note FOLLOWS_1 = new Note.Follows(1, "rank 1 has left");

    @Test
    void aFollowerThatExitsSoonerIsNotBlamed() {
        assertEquals(
                new Verdict(3, "rank 1 failed first: exit status 3"),
                Verdict.of(List.of(new Ending(0, 1, FOLLOWS_1, 10), new Ending(1, 3, null, 20))));
    }

    @Test
    void aSignalOutweighsABareStatus() {
        assertEquals(
                new Verdict(137, "rank 1 failed first: exit status 137 (SIGKILL)"),
                Verdict.of(List.of(new Ending(0, 1, null, 10), new Ending(1, 137, null, 20))));
    }

    @Test
    void aRankThatThrewIsBlamedWhileItIsStillRunning() {
        assertEquals(
                new Verdict(1, "rank 1 failed first: boom"),
                Verdict.of(List.of(
                        new Ending(0, 1, FOLLOWS_1, 10), new Ending(1, Ending.RUNNING, new Note.Threw("boom"), 20))));
    }

    @Test
    void aRankThatLeftEarlyIsNamedByItsFollowers() {
        assertEquals(
                new Verdict(1, "rank 1 failed first, as rank 0 reports: rank 1 has left"),
                Verdict.of(List.of(new Ending(0, 1, FOLLOWS_1, 20), new Ending(1, 0, null, 10))));
    }

    @Test
    void aNumberThatMayBeASubgroupsIsOnlyQuoted() {
        assertEquals(
                new Verdict(1, "the job failed, as rank 0 reports: rank 1 has left"),
                Verdict.of(List.of(
                        new Ending(0, 1, FOLLOWS_1, 20), new Ending(1, 0, null, 10), new Ending(2, 0, null, 10))));
    }
}
