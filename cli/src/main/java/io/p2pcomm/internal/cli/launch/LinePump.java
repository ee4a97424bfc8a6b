package io.p2pcomm.internal.cli.launch;

import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.time.Duration;
import java.util.function.Consumer;

/** Reads one stream of a rank on a thread of its own, and hands it on in whole lines, as bytes. */
final class LinePump {
    /** A longer line is broken, so that a rank cannot use up the launcher's memory. */
    static final int MAX_LINE_BYTES = 16 << 20;

    private static final Duration QUIET = Duration.ofMillis(500);

    private final InputStream source;
    private final boolean returnEndsLine;
    private final Consumer<byte[]> lines;
    private final Thread thread;

    /** Odd while the thread is in a read. */
    private volatile long phase;

    /** With {@code returnEndsLine} a carriage return ends a line too, so that a progress bar can be redrawn. */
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
        ByteArrayOutputStream line = new ByteArrayOutputStream();
        for (int length = read(chunk); length >= 0; length = read(chunk)) {
            int start = 0;
            for (int i = 0; i < length; i++) {
                boolean bareReturn = chunk[i] == '\r' && (i + 1 == length || chunk[i + 1] != '\n');
                if (chunk[i] == '\n' || (returnEndsLine && bareReturn)) {
                    line.write(chunk, start, i + 1 - start);
                    handOn(line);
                    start = i + 1;
                }
            }
            line.write(chunk, start, length - start);
            if (line.size() >= MAX_LINE_BYTES) {
                line.write('\n');
                handOn(line);
            }
        }
        if (line.size() > 0) {
            line.write('\n');
            handOn(line);
        }
    }

    private void handOn(ByteArrayOutputStream line) {
        lines.accept(line.toByteArray());
        line.reset();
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
