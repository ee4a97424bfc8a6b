package io.p2pcomm.internal.cli.launch;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static org.junit.jupiter.api.Assertions.assertEquals;

import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.io.PipedInputStream;
import java.io.PipedOutputStream;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import org.junit.jupiter.api.Test;

class LinePumpTest {
    @Test
    void linesStayWholeWhateverTheirLengthAndBytes() throws InterruptedException {
        String wide = "x".repeat(200_000) + "\n";
        assertEquals(List.of("\377\0\r\n", wide, "a\rb\n"), lines("\377\0\r\n" + wide + "a\rb", false));
    }

    @Test
    void onATerminalAReturnEndsALine() throws InterruptedException {
        assertEquals(List.of("1%\r", "2%\r\n"), lines("1%\r2%\r\n", true));
    }

    @Test
    void anEndlessLineIsBroken() throws InterruptedException {
        List<String> lines = lines("x".repeat(LinePump.MAX_LINE_BYTES + 5), false);
        assertEquals(
                List.of(LinePump.MAX_LINE_BYTES + 1, 6),
                lines.stream().map(String::length).toList());
    }

    @Test
    void aPipeThatStaysOpenIsNotWaitedFor() throws IOException, InterruptedException {
        try (PipedOutputStream child = new PipedOutputStream()) {
            List<byte[]> lines = new CopyOnWriteArrayList<>();
            PipedInputStream pipe = new PipedInputStream(child);
            child.write("last\n".getBytes(ISO_8859_1));
            new LinePump(pipe, false, lines::add).start().drain();
            assertEquals(1, lines.size());
        }
    }

    private static List<String> lines(String text, boolean terminal) throws InterruptedException {
        List<String> lines = new CopyOnWriteArrayList<>();
        ByteArrayInputStream source = new ByteArrayInputStream(text.getBytes(ISO_8859_1));
        new LinePump(source, terminal, line -> lines.add(new String(line, ISO_8859_1)))
                .start()
                .drain();
        return lines;
    }
}
