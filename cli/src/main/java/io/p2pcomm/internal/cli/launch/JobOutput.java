package io.p2pcomm.internal.cli.launch;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.io.PrintStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** Where the ranks' lines go. One lock covers both streams, which are often the same pipe. */
public final class JobOutput implements AutoCloseable {
    private final boolean tagged;
    private final boolean terminal;
    private final @Nullable Path logDir;
    private final Map<Integer, PrintStream> logs = new HashMap<>();
    private boolean redrawing;

    /** With a {@code logDir}, each rank's lines are also kept there in a file of its own. */
    public JobOutput(boolean tagged, boolean terminal, @Nullable Path logDir) {
        this.tagged = tagged;
        this.terminal = terminal;
        this.logDir = logDir;
    }

    boolean isTerminal() {
        return terminal;
    }

    synchronized void openLog(int rank) throws IOException {
        if (logDir != null) {
            Files.createDirectories(logDir);
            logs.put(rank, new PrintStream(Files.newOutputStream(logDir.resolve("rank-" + rank + ".log"))));
        }
    }

    synchronized void write(int rank, PrintStream stream, byte[] line) {
        byte[] tag = tagged ? ("[" + rank + "] ").getBytes(UTF_8) : new byte[0];
        byte[] whole = new byte[tag.length + line.length];
        System.arraycopy(tag, 0, whole, 0, tag.length);
        System.arraycopy(line, 0, whole, tag.length, line.length);
        stream.writeBytes(whole);
        redrawing = line[line.length - 1] == '\r';
        PrintStream log = logs.get(rank);
        if (log != null) {
            log.writeBytes(line);
        }
    }

    /** Moves off a progress bar that a rank has left standing. */
    synchronized void endLine() {
        if (redrawing) {
            System.err.println();
            redrawing = false;
        }
    }

    /** Prints a line of the launcher's own. */
    synchronized void say(String message) {
        endLine();
        System.err.println("p2pcomm: " + message);
    }

    @Override
    public synchronized void close() {
        logs.forEach((rank, log) -> {
            log.close();
            if (log.checkError()) {
                say("could not write all of rank " + rank + "'s log in " + logDir);
            }
        });
    }
}
