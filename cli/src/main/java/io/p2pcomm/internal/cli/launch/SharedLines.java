package io.p2pcomm.internal.cli.launch;

import java.io.ByteArrayOutputStream;
import java.io.PrintStream;
import org.jspecify.annotations.Nullable;

/**
 * Keeps apart the lines of several sources that write to one place. A progress bar leaves its line unfinished, and what
 * another source writes must not be joined to it. The caller holds a lock.
 */
final class SharedLines {
    private record Unfinished(Object source, PrintStream stream, boolean atStart) {}

    private final boolean terminal;
    private @Nullable Unfinished unfinished;

    /** On a terminal, bars are drawn over each other and do not scroll. */
    SharedLines(boolean terminal) {
        this.terminal = terminal;
    }

    /** Writes text that holds at most one line end, at its end. The tag goes wherever a line or a redrawing begins. */
    void write(Object source, PrintStream stream, byte[] tag, byte[] text) {
        byte last = text[text.length - 1];
        Unfinished before = unfinished;
        boolean continues = before != null && before.source.equals(source);
        if (before != null && !continues && !(terminal && before.atStart)) {
            before.stream.write(terminal && last != '\n' ? '\r' : '\n');
            before.stream.flush();
        }
        boolean atStart = before == null || !continues || before.atStart;
        stream.writeBytes(tag.length == 0 ? text : tagged(tag, text, atStart, continues));
        stream.flush();
        unfinished = last == '\n' ? null : new Unfinished(source, stream, last == '\r');
    }

    private static byte[] tagged(byte[] tag, byte[] text, boolean atStart, boolean continues) {
        ByteArrayOutputStream result = new ByteArrayOutputStream(tag.length + text.length);
        boolean redraws = continues || text[text.length - 1] != '\n';
        if (!redraws) {
            result.writeBytes(tag);
            result.writeBytes(text);
            return result.toByteArray();
        }
        boolean due = atStart;
        for (byte next : text) {
            if (due && next != '\r' && next != '\n') {
                result.writeBytes(tag);
            }
            result.write(next);
            due = next == '\r';
        }
        return result.toByteArray();
    }

    void endLine() {
        if (unfinished != null) {
            unfinished.stream.write('\n');
            unfinished.stream.flush();
            unfinished = null;
        }
    }
}
