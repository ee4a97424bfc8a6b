package io.p2pcomm.internal.cli.launch;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import io.p2pcomm.internal.cli.rank.FailureReport;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.TimeUnit;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/** One rank's process, and what is known of how it ended. Any thread may call. */
final class RankProcess {
    /**
     * Leaves a shell waiting on a pipe that only the launcher can write to, then becomes the rank. However the launcher
     * ends, the pipe closes and the shell kills the rank. That needs nothing of the rank, which may be stopped, and the
     * rank does not exist before the shell does.
     */
    private static final String LIFELINE = """
            exec 3<&0 </dev/null
            (trap '' HUP INT QUIT TERM TSTP; read -r _ <&3; kill -KILL $$) >/dev/null 2>&1 &
            exec "$@" 3<&-
            """;

    private final int rank;
    private final Process process;
    private final List<LinePump> pumps = new ArrayList<>();
    private List<ProcessHandle> descendants = List.of();
    private @Nullable FailureReport note;
    private long firstSignNanos = Long.MAX_VALUE;

    private RankProcess(int rank, Process process) {
        this.rank = rank;
        this.process = process;
    }

    static RankProcess start(
            int rank,
            List<String> command,
            Consumer<Map<String, String>> environment,
            JobOutput output,
            Consumer<RankProcess> onExit)
            throws IOException {
        // With -p, bash reads no start-up file.
        List<String> guarded = new ArrayList<>(List.of("bash", "-p", "-c", LIFELINE, "p2pcomm-rank"));
        guarded.addAll(command);
        ProcessBuilder builder = new ProcessBuilder(guarded);
        environment.accept(builder.environment());
        RankProcess started = new RankProcess(rank, builder.start());
        started.watch(output, onExit);
        return started;
    }

    private void watch(JobOutput output, Consumer<RankProcess> onExit) {
        Consumer<byte[]> out = line -> output.write(rank, System.out, line);
        Consumer<byte[]> err = line -> {
            byte[] rest = FailureReport.extract(line, this::noted);
            if (rest.length > 0) {
                output.write(rank, System.err, rest);
            }
        };
        pumps.add(new LinePump(process.getInputStream(), output.isTerminal(), out).start());
        pumps.add(new LinePump(process.getErrorStream(), output.isTerminal(), err).start());
        Thread.ofPlatform().daemon().name("p2pcomm-rank-" + rank).start(() -> {
            try {
                process.waitFor();
                noted(null);
                onExit.accept(this);
            } catch (InterruptedException e) {
                Thread.currentThread().interrupt();
            }
        });
    }

    /** The first note stands: what a rank does after it has lost a peer follows from that. */
    private synchronized void noted(@Nullable FailureReport received) {
        firstSignNanos = Math.min(firstSignNanos, System.nanoTime());
        if (note == null) {
            note = received;
        }
    }

    synchronized RankState ending() {
        return new RankState(rank, process.isAlive() ? RankState.RUNNING : process.exitValue(), note, firstSignNanos);
    }

    /** Whether a signal has stopped the process, where the system tells. */
    boolean isStopped() {
        try {
            String status = Files.readString(Path.of("/proc", Long.toString(process.pid()), "status"), ISO_8859_1);
            return status.contains("\nState:\tT");
        } catch (IOException unknown) {
            return false;
        }
    }

    /** Asks the rank and its children to end. {@link Process#destroy} would also close the pipes. */
    synchronized void terminate() {
        if (process.isAlive()) {
            descendants = process.descendants().toList();
            process.toHandle().destroy();
            descendants.forEach(ProcessHandle::destroy);
        }
    }

    void killAt(long deadlineNanos) throws InterruptedException {
        if (!process.waitFor(deadlineNanos - System.nanoTime(), TimeUnit.NANOSECONDS)) {
            process.toHandle().destroyForcibly();
        }
        synchronized (this) {
            descendants.forEach(ProcessHandle::destroyForcibly);
        }
    }

    void drain() throws InterruptedException {
        for (LinePump pump : pumps) {
            pump.drain();
        }
    }
}
