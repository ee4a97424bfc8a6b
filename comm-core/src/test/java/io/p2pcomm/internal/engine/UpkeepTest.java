package io.p2pcomm.internal.engine;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.p2pcomm.PeerFailedException;
import io.p2pcomm.Request;
import io.p2pcomm.internal.api.Tasks;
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
        int evicted = Notice.of(Notice.Kind.EVICTED, 0, 0, "").frame().kind;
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
        Group group = rank.engine.locked(() -> rank.engine.groups.create(2, rank.world.members(), rank.world, false));
        rank.hear(1, Notice.of(Notice.Kind.ABORTED, 2, 0, "why"));
        rank.hear(2, Notice.of(Notice.Kind.LEFT, 2, 0, ""));
        Ending.shutDown(group);
        rank.tick();
        assertEquals(group, rank.engine.locked(() -> rank.engine.groups.find(2)));

        rank.hear(1, Notice.of(Notice.Kind.LEFT, 2, 0, ""));
        rank.tick();
        assertNull(rank.engine.locked(() -> rank.engine.groups.find(2)));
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
        rank.hear(1, new Notice(Notice.Kind.PROPOSED, 0, 0, 0, 0, allThreeAlive));
        rank.hear(2, new Notice(Notice.Kind.PROPOSED, 0, 0, 0, 0, allThreeAlive));
        Group shrunk = Regrouping.shrink(rank.world);
        try {
            assertEquals(3, shrunk.members().size());

            rank.hear(1, Notice.of(Notice.Kind.ABORTED, 0, 0, "too late"));
            rank.tick();

            PeerFailedException thrown =
                    assertThrows(PeerFailedException.class, () -> rank.engine.locked(shrunk::requireUsable));
            assertEquals(1, thrown.rank());
            assertTrue(thrown.getMessage().contains("too late"), thrown.getMessage());
        } finally {
            Ending.shutDown(shrunk);
        }
    }
}
