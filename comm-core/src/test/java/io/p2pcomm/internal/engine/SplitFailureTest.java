package io.p2pcomm.internal.engine;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNotNull;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.p2pcomm.PeerFailedException;
import io.p2pcomm.internal.api.CollectiveCalls;
import io.p2pcomm.internal.engine.call.Failure;
import io.p2pcomm.internal.engine.fault.Notice;
import io.p2pcomm.internal.engine.group.Group;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Rank 2 dies in a split, which rank 0 has completed. The new group is that of ranks 0 and 1. */
class SplitFailureTest {
    private final ScriptedRank rank = new ScriptedRank();

    @AfterEach
    void close() {
        rank.close();
    }

    private Group makeGroup() {
        return rank.engine.regrouping.split(rank.group, 0, 0, new int[] {0, 1});
    }

    private void hearOfTheDeath(long completedOnRankOne) {
        rank.hear(
                1, Notice.failed(0, new Failure(Failure.Kind.EXITED, 2, "its connection closed"), completedOnRankOne));
        rank.tick();
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void theNewGroupFailsAndNamesTheDeadRankIfTheSplitFailedOnAMember(boolean newsComesFirst) {
        Group child = newsComesFirst ? null : makeGroup();
        hearOfTheDeath(0);
        Communicator handle = rank.world.communicatorOf(newsComesFirst ? makeGroup() : child);

        var thrown = assertThrows(PeerFailedException.class, () -> CollectiveCalls.barrier(handle));
        assertTrue(thrown.getMessage().contains("rank 2 of the job died"), thrown.getMessage());
        Communicator alone = handle.shrink(survivors -> survivors);
        assertEquals(1, alone.members().size());
    }

    @Test
    void theNewGroupGoesOnIfAllItsMembersHaveMadeIt() {
        Group child = makeGroup();
        hearOfTheDeath(1);
        assertNotNull(rank.locked(rank.group::failure));
        assertNull(rank.locked(child::failure));
    }
}
