package io.p2pcomm.internal.cli.gather;

import java.io.PrintStream;
import java.util.Locale;

/** A bar on one line of a terminal. It leaves the cursor at the line's start, and erases itself when it is closed. */
public final class ProgressBar implements ProgressListener, AutoCloseable {
    private static final int CELLS = 24;
    private static final long REDRAW_NANOS = 100_000_000;
    private static final double MIB = 1 << 20;
    private static final String ERASE_REST = "\033[K";

    private final PrintStream terminal;
    private final long startNanos = System.nanoTime();
    private long drawnNanos = startNanos - REDRAW_NANOS;

    public ProgressBar(PrintStream terminal) {
        this.terminal = terminal;
    }

    @Override
    public void advance(long doneBytes, long totalBytes) {
        long now = System.nanoTime();
        if (now - drawnNanos < REDRAW_NANOS && doneBytes < totalBytes) {
            return;
        }
        drawnNanos = now;
        double part = (double) doneBytes / totalBytes;
        int filled = (int) (part * CELLS);
        terminal.print(String.format(
                Locale.ROOT,
                "[%s%s] %3d%%  %.0f of %.0f MiB  %.0f MiB/s%s\r",
                "#".repeat(filled),
                "-".repeat(CELLS - filled),
                (int) (part * 100),
                doneBytes / MIB,
                totalBytes / MIB,
                doneBytes / MIB / (Math.max(1, now - startNanos) / 1e9),
                ERASE_REST));
    }

    @Override
    public void close() {
        terminal.print(ERASE_REST);
    }
}
