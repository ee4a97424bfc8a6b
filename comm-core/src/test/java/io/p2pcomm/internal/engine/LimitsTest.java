package io.p2pcomm.internal.engine;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.p2pcomm.DataType;
import io.p2pcomm.MismatchException;
import io.p2pcomm.PeerFailedException;
import io.p2pcomm.Request;
import io.p2pcomm.internal.api.Tasks;
import io.p2pcomm.internal.engine.call.Message;
import io.p2pcomm.internal.engine.call.Signatures;
import io.p2pcomm.internal.engine.call.Verb;
import io.p2pcomm.internal.engine.fault.Notice;
import io.p2pcomm.internal.schedule.Shape;
import io.p2pcomm.internal.transport.Frame;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.function.IntConsumer;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;

/** A peer that goes past a limit is given up, by name, before anything is allocated for it. */
class LimitsTest {
    private static final int EAGER = 1;
    private static final int OFFER = 2;
    private static final int CREDIT = 8;
    private static final int EXPORT = 9;
    private static final int TAGGED = 1;

    private final ScriptedRank rank = new ScriptedRank();

    @AfterEach
    void close() {
        rank.close();
    }

    @Test
    void unexpectedMessagesStayWithinTheCredit() {
        byte[] payload = new byte[(64 << 10) - 128];
        assertLimit(16, _ -> hear(EAGER, TAGGED, 0, payload), "more than its credit of 1048576 bytes");
    }

    @Test
    void unmatchedOffersAreCounted() {
        assertLimit(65_536, _ -> hear(OFFER, TAGGED, 0, offerOf(Long.MAX_VALUE)), "more than 65536 messages");
    }

    @Test
    void exportedRegionsAreCounted() {
        assertLimit(65_536, i -> hear(EXPORT, 0, i, new byte[0]), "more than 65536");
    }

    @Test
    void aNoticeIsShort() {
        assertLimit(
                1,
                i -> rank.hear(1, new Notice(Notice.Topic.OPERATOR, 0, -1, 0, 0, new byte[2048 + i])),
                "a notice of 2049 bytes, past the limit of 2048");
    }

    @Test
    void aSizeIsNotNegative() {
        assertLimit(0, _ -> hear(OFFER, TAGGED, 0, offerOf(-1)), "a message of -1 bytes");
    }

    @Test
    void creditCannotBeMadeUp() {
        assertLimit(0, _ -> rank.hear(1, new Frame().set(CREDIT, 0, 0, 0, 0, 1), new byte[0], false), "never had");
    }

    @Test
    void onePeersNoticesAboutUnknownGroupsAreNotHeldAgainstAnother() {
        assertLimit(
                65_536,
                i -> {
                    rank.hear(1, Notice.of(Notice.Topic.LEFT, 2, 0, ""));
                    if (i == 65_535) {
                        rank.hear(2, Notice.of(Notice.Topic.LEFT, 2, 0, ""));
                    }
                },
                "more than 65536 notices");
    }

    @Test
    void aValueOverTheLimitIsRefusedBeforeItIsAllocated() {
        Request<byte[]> request = Tasks.recvValue(rank.world, 1, 0).start();
        long signature = Signatures.pack(Verb.SEND_VALUE, -1, DataType.INT8, Shape.NO_ROOT, 0);
        long bytes = Message.MAX_VALUE_BYTES + 1L;

        rank.hear(1, new Frame().set(OFFER, 32, TAGGED, 0, signature, bytes), offerOf(bytes), false);

        assertTrue(assertThrows(MismatchException.class, request::await)
                .getMessage()
                .contains("too long"));
    }

    private void assertLimit(int allowed, IntConsumer frame, String text) {
        for (int i = 0; i < allowed; i++) {
            frame.accept(i);
        }
        rank.tick();
        rank.locked(rank.group::requireUsable);

        frame.accept(allowed);
        rank.tick();
        PeerFailedException thrown =
                assertThrows(PeerFailedException.class, () -> rank.locked(rank.group::requireUsable));
        assertEquals(1, thrown.rank());
        assertTrue(thrown.getMessage().contains(text), thrown.getMessage());
    }

    private void hear(int kind, long context, long tag, byte[] payload) {
        rank.hear(1, new Frame().set(kind, payload.length, context, tag, 0, 0), payload, false);
    }

    private static byte[] offerOf(long bytes) {
        return ByteBuffer.allocate(32)
                .order(ByteOrder.nativeOrder())
                .putLong(0)
                .putLong(bytes)
                .putLong(-1)
                .array();
    }
}
