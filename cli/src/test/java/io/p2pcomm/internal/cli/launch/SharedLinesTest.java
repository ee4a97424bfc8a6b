package io.p2pcomm.internal.cli.launch;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.junit.jupiter.api.Assertions.assertEquals;

import java.io.ByteArrayOutputStream;
import java.io.PrintStream;
import org.junit.jupiter.api.Test;

class SharedLinesTest {
    @Test
    void aLineIsNotJoinedToAnotherRanksBar() {
        assertEquals("\r[a]1%\n[b]line\n\r[a]2%\n", shown(false, "a\r1%", "bline\n", "a\r2%"));
    }

    @Test
    void aBarThatGoesOnStaysOneLineWithATagForEachDrawing() {
        assertEquals("\r[a]10%\r[a]20%\n", shown(false, "a\r1", "a0%\r20%", "a\n"));
    }

    @Test
    void onATerminalBarsAreDrawnOverEachOther() {
        assertEquals("[a]1%\r[b]2%\r\n", shown(true, "a1%\r", "b2%\r"));
    }

    /** The first letter of a piece names its source. */
    private static String shown(boolean terminal, String... pieces) {
        ByteArrayOutputStream result = new ByteArrayOutputStream();
        PrintStream stream = new PrintStream(result, false, UTF_8);
        SharedLines lines = new SharedLines(terminal);
        for (String piece : pieces) {
            String source = piece.substring(0, 1);
            lines.write(
                    source,
                    stream,
                    ("[" + source + "]").getBytes(UTF_8),
                    piece.substring(1).getBytes(UTF_8));
        }
        lines.endLine();
        return result.toString(UTF_8);
    }
}
