package io.p2pcomm.internal.cli.launch;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class HeapHintTest {
    private static final long MEMORY = 16L << 30;

    @ParameterizedTest
    @CsvSource({
        "3, -ea, false",
        "8, -ea, true",
        "8, -Xmx1g, false",
        "2, -Xmx9G, true",
        "2, -Xmx9g -Xmx512m, false",
        "2, -XX:MaxRAMPercentage=75.0, true",
        "2, -Xmx1g -XX:MaxRAMPercentage=75, false"
    })
    void onlyHeapsThatLeaveNoMemoryGetAHint(int ranks, String options, boolean hinted) {
        assertEquals(
                hinted,
                HeapHint.of(ranks, List.of(options.split(" ", -1)), MEMORY).isPresent());
    }

    @Test
    void theHintSuggestsASizeThatFits() {
        String hint = HeapHint.of(8, List.of(), MEMORY).orElseThrow();
        assertTrue(hint.contains("32768 MiB") && hint.endsWith("-J-Xmx1536m"), hint);
    }
}
