package io.p2pcomm.internal.message.wire;

import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.util.ArrayDeque;
import java.util.Random;
import org.junit.jupiter.api.Test;

class CreditTest {
    private static final int WINDOW = 64 << 10;

    private final SendCredit sender = new SendCredit(WINDOW);
    private final ReceiveCredit receiver = new ReceiveCredit(WINDOW);

    @Test
    void aSenderIsNeverRefusedAndOnlyWaitsWhileTheReceiverHoldsMessages() {
        Random random = new Random(1);
        ArrayDeque<Integer> held = new ArrayDeque<>();
        for (int step = 0; step < 20_000; step++) {
            int bytes = random.nextInt(sender.longestMessage() + 1);
            if (sender.covers(bytes) && (held.isEmpty() || random.nextInt(3) > 0)) {
                sender.spend(bytes);
                receiver.onEager(bytes);
                held.add(bytes);
                assertTrue(held.stream().mapToInt(each -> each).sum() <= WINDOW);
            } else {
                assertFalse(held.isEmpty(), "the sender waits for credit that will never come");
                sender.onReturned(receiver.releaseEager(held.remove()));
            }
        }
    }

    @Test
    void emptyMessagesCostCreditToo() {
        for (int i = 0; i < WINDOW / Wire.EAGER_OVERHEAD; i++) {
            sender.spend(0);
            receiver.onEager(0);
        }
        assertFalse(sender.covers(0));
        assertThrows(ProtocolException.class, () -> receiver.onEager(0));
        sender.refund(0);
        assertTrue(sender.covers(0));
    }
}
