package io.p2pcomm.internal.cli.launch;

import static org.junit.jupiter.api.Assertions.assertEquals;

import java.util.List;
import org.junit.jupiter.api.Test;

class FailureAttributionTest {
    private static final FailureReport FOLLOWS_1 = new FailureReport.Follows(1, false, "rank 1 has left");

    @Test
    void aFollowerThatExitsSoonerIsNotBlamed() {
        assertEquals(
                new FailureAttribution(3, "rank 1 failed first: exit status 3"),
                FailureAttribution.of(List.of(new RankState(0, 1, FOLLOWS_1, 10), new RankState(1, 3, null, 20))));
    }

    @Test
    void aSignalOutweighsABareStatus() {
        assertEquals(
                new FailureAttribution(137, "rank 1 failed first: exit status 137 (SIGKILL)"),
                FailureAttribution.of(List.of(new RankState(0, 1, null, 10), new RankState(1, 137, null, 20))));
    }

    @Test
    void aRankThatThrewIsBlamedWhileItIsStillRunning() {
        assertEquals(
                new FailureAttribution(1, "rank 1 failed first: boom"),
                FailureAttribution.of(List.of(
                        new RankState(0, 1, FOLLOWS_1, 10),
                        new RankState(1, RankState.RUNNING, new FailureReport.Threw("boom"), 20))));
    }

    @Test
    void aRankThatLeftEarlyIsNamedByItsFollowers() {
        assertEquals(
                new FailureAttribution(1, "rank 1 failed first, as rank 0 reports: rank 1 has left"),
                FailureAttribution.of(List.of(new RankState(0, 1, FOLLOWS_1, 20), new RankState(1, 0, null, 10))));
    }

    @Test
    void aRankOfAnotherHostIsNamedAsItWasLaunched() {
        FailureReport follows = new FailureReport.Follows(7, true, "rank 1 (rank 5 of the job) died");
        assertEquals(
                new FailureAttribution(1, "rank 7 failed first, as rank 0 reports: rank 1 (rank 5 of the job) died"),
                FailureAttribution.of(List.of(new RankState(0, 1, follows, 20), new RankState(1, 0, null, 10))));
    }

    @Test
    void aNumberThatMayBeASubgroupsIsOnlyQuoted() {
        assertEquals(
                new FailureAttribution(1, "the job failed, as rank 0 reports: rank 1 has left"),
                FailureAttribution.of(List.of(
                        new RankState(0, 1, FOLLOWS_1, 20),
                        new RankState(1, 0, null, 10),
                        new RankState(2, 0, null, 10))));
    }
}
