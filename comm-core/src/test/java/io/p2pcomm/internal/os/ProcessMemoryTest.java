package io.p2pcomm.internal.os;

import static org.junit.jupiter.api.Assertions.assertEquals;

import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class ProcessMemoryTest {
    @ParameterizedTest
    @CsvSource({"0, false", "1, true", "15, true", "16, false", "-4, false", "8196, true", "-8188, true"})
    void isSlowOnlyWhereTheTargetIsJustAheadWithinItsPage(long distance, boolean slow) {
        long source = 0x7f00_0000_0ff8L;
        assertEquals(slow, ProcessMemory.isSlowBetween(source, source + distance));
    }
}
