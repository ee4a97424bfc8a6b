package io.p2pcomm.internal.engine;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.p2pcomm.CommAbortedException;
import io.p2pcomm.PeerFailedException;
import io.p2pcomm.Request;
import io.p2pcomm.internal.api.Tasks;
import io.p2pcomm.internal.engine.fault.Notice;
import io.p2pcomm.internal.engine.group.Group;
import io.p2pcomm.internal.engine.group.Lineage;
import io.p2pcomm.internal.transport.Frame;
import java.time.Duration;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.TimeUnit;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;

/** Orders of events that real peers produce too rarely to test with. */
class UpkeepTest {
    private final ScriptedRank rank = new ScriptedRank();

    @AfterEach
    void close() {
        rank.close();
    }

    /** Otherwise a rank that wakes would find only silence, and blame the ranks that gave it up. */
    @Test
    void aPeerIsToldThatItWasGivenUpAsSoonAsItsLinkHasRoom() {
        int evicted = Notice.of(Notice.Topic.EVICTED, 0, 0, "").frame().kind;
        rank.clog(1, true);
        rank.hear(1, new Frame(), new byte[0], false);
        rank.tick();
        assertFalse(rank.sentTo(1).stream().anyMatch(frame -> frame.kind == evicted));

        rank.clog(1, false);
        rank.tick();
        rank.tick();
        assertEquals(
                1,
                rank.sentTo(1).stream().filter(frame -> frame.kind == evicted).count());
    }

    @Test
    void aGroupIsForgottenWhenAMemberThatAbortedHasLeftToo() {
        Group group = rank.locked(() -> rank.engine.regrouping.create(
                new Lineage(Lineage.Origin.SPLIT, 2, 0), rank.world.members(), rank.group));
        rank.hear(1, Notice.of(Notice.Topic.ABORTED, 2, 0, "why"));
        rank.hear(2, Notice.of(Notice.Topic.LEFT, 2, 0, ""));
        rank.world.communicatorOf(group).shutDown();
        rank.tick();
        assertEquals(group, rank.locked(() -> rank.engine.groups.find(2)));

        rank.hear(1, Notice.of(Notice.Topic.LEFT, 2, 0, ""));
        rank.tick();
        assertNull(rank.locked(() -> rank.engine.groups.find(2)));
    }

    @Test
    void lateAnswersToGroupsThatHaveGoneAreNotKept() {
        for (int i = 0; i <= 65_536; i++) {
            rank.hear(1, Notice.of(Notice.Topic.ARRIVED, 2, 0, ""));
        }
        rank.tick();
        assertNull(rank.locked(rank.group::failure));
    }

    @Test
    void anErrorInTheBackgroundThreadAbortsTheRankAndDoesNotEndTheThread() {
        try (ScriptedRank beating = new ScriptedRank(Duration.ofMillis(300))) {
            Request<byte[]> request = Tasks.recvValue(beating.world, 1, 0).start();
            Error error = new OutOfMemoryError("for a moment");

            beating.breakNextWrite(1, error);

            ExecutionException thrown = assertThrows(
                    ExecutionException.class,
                    () -> request.toCompletableFuture().get(30, TimeUnit.SECONDS));
            assertEquals(error, thrown.getCause().getCause());
        }
    }

    @Test
    void aRankThatAbortsAfterItsProposalFailsTheGroupThatCountedItIn() {
        byte[] allThreeAlive = {0b111};
        rank.hear(1, new Notice(Notice.Topic.PROPOSED, 0, 0, 0, 0, allThreeAlive));
        rank.hear(2, new Notice(Notice.Topic.PROPOSED, 0, 0, 0, 0, allThreeAlive));
        Communicator shrunk = rank.world.shrink(survivors -> survivors);
        try {
            assertEquals(3, shrunk.members().size());

            rank.hear(1, Notice.of(Notice.Topic.ABORTED, 0, 0, "too late"));
            rank.tick();

            PeerFailedException thrown =
                    assertThrows(PeerFailedException.class, () -> rank.locked(shrunk.group()::requireUsable));
            assertEquals(1, thrown.rank());
            assertTrue(thrown.getMessage().contains("too late"), thrown.getMessage());
        } finally {
            shrunk.shutDown();
        }
    }

    /** A real overflow could break a class's initialiser for the tests that follow, so this does what its handler does. */
    @Test
    void aLockThatAFullStackStrandedIsTakenOverAndTheRankAborts() {
        StackOverflowError overflow = new StackOverflowError();
        try (ScriptedRank rank = new ScriptedRank()) {
            rank.engine.loop.enter();
            rank.engine.lock.stranded = overflow;

            CommAbortedException thrown = assertThrows(
                    CommAbortedException.class,
                    () -> Tasks.recvValue(rank.world, 1, 0).run());
            assertEquals(overflow, thrown.getCause());
        }
    }
}
