package io.p2pcomm.internal.cli.launch;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.p2pcomm.internal.text.Text;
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
    private final SharedLines console;
    private final Map<Integer, Log> logs = new HashMap<>();

    private record Log(PrintStream file, SharedLines lines) {}

    /** One of a rank's two streams. */
    private record Source(int rank, PrintStream stream) {}

    /** With a {@code logDir}, each rank's lines are also kept there in a file of its own. */
    public JobOutput(boolean tagged, boolean terminal, @Nullable Path logDir) {
        this.tagged = tagged;
        this.terminal = terminal;
        this.logDir = logDir;
        this.console = new SharedLines(terminal);
    }

    boolean isTerminal() {
        return terminal;
    }

    /** A rank that is started again goes on in the same file. */
    synchronized void openLog(int rank) throws IOException {
        if (logDir != null && !logs.containsKey(rank)) {
            Files.createDirectories(logDir);
            PrintStream file = new PrintStream(Files.newOutputStream(logDir.resolve("rank-" + rank + ".log")));
            logs.put(rank, new Log(file, new SharedLines(false)));
        }
    }

    /** Writes a line, or the part of one that a progress bar has drawn so far. */
    synchronized void write(int rank, PrintStream stream, byte[] text) {
        Source source = new Source(rank, stream);
        console.write(source, stream, tagged ? ("[" + rank + "] ").getBytes(UTF_8) : new byte[0], text);
        Log log = logs.get(rank);
        if (log != null) {
            log.lines.write(source, log.file, new byte[0], text);
        }
    }

    /** Moves off a progress bar that a rank has left standing. */
    synchronized void endLine() {
        console.endLine();
    }

    /** Prints a line of the launcher's own. */
    synchronized void say(String message) {
        endLine();
        System.err.println("p2pcomm: " + Text.printable(message));
    }

    /** Returns whether the ranks' standard output was written, and says so if not. The ranks cannot know. */
    synchronized boolean checkDelivered() {
        boolean lost = System.out.checkError();
        if (lost) {
            say("could not write all of the ranks' standard output");
        }
        return !lost;
    }

    @Override
    public synchronized void close() {
        logs.forEach((rank, log) -> {
            log.file.close();
            if (log.file.checkError()) {
                say("could not write all of rank " + rank + "'s log in " + logDir);
            }
        });
    }
}
