package io.p2pcomm.internal.memory;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.lang.foreign.Arena;
import java.lang.foreign.ValueLayout;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.Random;
import org.junit.jupiter.api.Test;

class CopierTest {
    private final Random random = new Random(3);

    /** A new copier takes the kinds of store in turn, so three copies of a length meet them all. */
    @Test
    void everyKindOfStoreCopiesExactlyAtAnyAlignment() {
        List<NativeLoops> levels = new ArrayList<>(NativeLoops.levels());
        levels.add(NativeLoops.absent("Java"));
        for (NativeLoops level : levels) {
            for (int trial = 0; trial < 100; trial++) {
                Copier copier = Copier.toPeers(level);
                int bytes = random.nextInt(trial % 20 == 0 ? 400_000 : 6000);
                for (int kind = 0; kind < Store.values().length; kind++) {
                    checkCopy(copier, bytes);
                }
            }
        }
    }

    private void checkCopy(Copier copier, int bytes) {
        byte[] source = new byte[bytes + 128];
        byte[] expected = new byte[bytes + 128];
        random.nextBytes(source);
        random.nextBytes(expected);
        int fromAt = random.nextInt(64);
        int toAt = random.nextInt(64);
        try (Arena arena = Arena.ofConfined()) {
            Memory to = holding(expected, arena);
            copier.copy(holding(source, arena), fromAt, to, toAt, bytes);
            System.arraycopy(source, fromAt, expected, toAt, bytes);
            assertArrayEquals(expected, to.segment(0, to.bytes()).toArray(ValueLayout.JAVA_BYTE));
        }
    }

    private Memory holding(byte[] bytes, Arena arena) {
        return random.nextBoolean()
                ? Memory.of(bytes.clone())
                : Memory.of(arena.allocateFrom(ValueLayout.JAVA_BYTE, bytes));
    }

    @Test
    void theChoiceFollowsTheCheapestStoreWhenTheReaderMoves() {
        StoreChoice choice = new StoreChoice(true);
        Map<Store, Integer> near = Map.of(Store.PLAIN, 1000, Store.STRING, 1200, Store.STREAMING, 2000);
        Map<Store, Integer> far = Map.of(Store.PLAIN, 8000, Store.STRING, 4000, Store.STREAMING, 2000);
        for (int move = 0; move < 3; move++) {
            run(choice, near, 600);
            assertTrue(Collections.frequency(run(choice, near, 1000), Store.PLAIN) > 985);
            run(choice, far, 600);
            assertTrue(Collections.frequency(run(choice, far, 1000), Store.STREAMING) > 985);
        }
    }

    @Test
    void oneInterruptedCopyChangesNoChoice() {
        StoreChoice choice = new StoreChoice(true);
        run(choice, Map.of(Store.PLAIN, 1000, Store.STRING, 1500, Store.STREAMING, 2000), 100);
        choice.record(Store.PLAIN, 5_000_000, 1000);
        assertEquals(Store.PLAIN, choice.next());
    }

    @Test
    void neverStreamsWhereItMayNot() {
        Map<Store, Integer> nanos = Map.of(Store.PLAIN, 1000, Store.STRING, 1500, Store.STREAMING, 1);
        assertFalse(run(new StoreChoice(false), nanos, 1000).contains(Store.STREAMING));
    }

    private static List<Store> run(StoreChoice choice, Map<Store, Integer> nanos, int copies) {
        List<Store> chosen = new ArrayList<>();
        for (int i = 0; i < copies; i++) {
            chosen.add(choice.next());
            if (choice.isTimed()) {
                choice.record(chosen.getLast(), nanos.get(chosen.getLast()), 1000);
            }
        }
        return chosen;
    }
}
