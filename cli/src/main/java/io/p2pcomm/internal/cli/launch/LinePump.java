package io.p2pcomm.internal.cli.launch;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.time.Duration;
import java.util.Arrays;
import java.util.function.Consumer;

/**
 * Reads one stream of a rank on a thread of its own, and hands it on in whole lines, as bytes. A line that
 * is being redrawn with carriage returns may never end, so what there is of it is handed on after a moment.
 */
final class LinePump {
    /** A longer line is broken, so that a rank cannot use up the launcher's memory. */
    static final int MAX_LINE_BYTES = 16 << 20;

    private static final Duration QUIET = Duration.ofMillis(500);

    /** How long a progress bar is held back, in case its line ends. */
    private static final Duration REDRAW_DELAY = Duration.ofMillis(200);

    private final InputStream source;
    private final boolean returnEndsLine;
    private final Consumer<byte[]> lines;
    private final Thread thread;

    /** What has not been handed on yet. This and the next three are guarded by the pump's monitor. */
    private final ByteArrayOutputStream held = new ByteArrayOutputStream();

    private boolean lineHasReturn;
    private boolean lineIsBegun;
    private boolean redrawIsDue;

    /** Odd while the thread is in a read. */
    private volatile long phase;

    /** With {@code returnEndsLine} a carriage return ends a line too, so that a terminal shows every step of a progress bar. */
    LinePump(InputStream source, boolean returnEndsLine, Consumer<byte[]> lines) {
        this.source = source;
        this.returnEndsLine = returnEndsLine;
        this.lines = lines;
        this.thread = Thread.ofPlatform().daemon().name("p2pcomm-output").unstarted(this::pump);
    }

    LinePump start() {
        thread.start();
        return this;
    }

    /** Waits for the rest of an ended rank's output, however slow its reader, but not for a child that holds the pipe. */
    void drain() throws InterruptedException {
        long seen = phase;
        while (!thread.join(QUIET)) {
            long now = phase;
            if (now == seen && now % 2 == 1) {
                return;
            }
            seen = now;
        }
    }

    private void pump() {
        byte[] chunk = new byte[64 << 10];
        for (int length = read(chunk); length >= 0; length = read(chunk)) {
            split(chunk, length);
        }
        finish();
    }

    private synchronized void split(byte[] chunk, int length) {
        int start = 0;
        for (int i = 0; i < length; i++) {
            boolean bareReturn = chunk[i] == '\r' && (i + 1 == length || chunk[i + 1] != '\n');
            lineHasReturn |= bareReturn;
            if (chunk[i] == '\n' || (returnEndsLine && bareReturn)) {
                held.write(chunk, start, i + 1 - start);
                handOn(held.size());
                start = i + 1;
            }
        }
        held.write(chunk, start, length - start);
        if (held.size() >= MAX_LINE_BYTES) {
            finish();
        } else if (lineHasReturn && held.size() > 0 && !redrawIsDue) {
            redrawIsDue = true;
            Thread.ofPlatform().daemon().name("p2pcomm-redraw").start(this::redrawSoon);
        }
    }

    private void redrawSoon() {
        try {
            Thread.sleep(REDRAW_DELAY);
            redraw();
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
        }
    }

    /** A note to the launcher begins with a NUL, and has to stay in one piece. */
    private synchronized void redraw() {
        redrawIsDue = false;
        int note = held.toString(ISO_8859_1).indexOf('\0');
        int length = note < 0 ? held.size() : note;
        if (lineHasReturn && length > 0) {
            handOn(length);
        }
    }

    private synchronized void finish() {
        if (held.size() > 0 || lineIsBegun) {
            held.write('\n');
            handOn(held.size());
        }
    }

    private void handOn(int length) {
        byte[] all = held.toByteArray();
        held.reset();
        held.write(all, length, all.length - length);
        lineIsBegun = all[length - 1] != '\n';
        lineHasReturn &= lineIsBegun;
        lines.accept(length == all.length ? all : Arrays.copyOf(all, length));
    }

    private int read(byte[] chunk) {
        long before = phase;
        phase = before + 1;
        try {
            return source.read(chunk);
        } catch (IOException closed) {
            return -1;
        } finally {
            phase = before + 2;
        }
    }
}
