package io.p2pcomm.internal.cli.launch;

import io.p2pcomm.internal.cli.rank.FailureReport;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/** One rank's process, and what is known of how it ended. Any thread may call. */
final class RankProcess {
    /** A signal that is ignored stays so across an exec, until the program sets a handler. Java cannot arrange that. */
    private static final String IGNORING_USR1 = "trap '' USR1; exec \"$@\" </dev/null";

    private final int rank;
    private final Process process;
    private final List<LinePump> pumps = new ArrayList<>();
    private @Nullable FailureReport note;
    private final Queue<FailureReport.LeftBehind> leftBehind = new ConcurrentLinkedQueue<>();
    private volatile boolean joined;
    private long firstSignNanos = Long.MAX_VALUE;

    private RankProcess(int rank, Process process) {
        this.rank = rank;
        this.process = process;
    }

    /** Starts a rank. {@code onExit} is called on a thread of the rank's own. */
    static RankProcess start(int rank, ProcessBuilder builder, JobOutput output, Consumer<RankProcess> onExit)
            throws IOException {
        // With -p, bash reads no start-up file.
        List<String> command = new ArrayList<>(List.of("bash", "-p", "-c", IGNORING_USR1, "p2pcomm-rank"));
        command.addAll(builder.command());
        RankProcess started = new RankProcess(rank, builder.command(command).start());
        started.watch(output, onExit);
        return started;
    }

    private void watch(JobOutput output, Consumer<RankProcess> onExit) {
        Consumer<byte[]> out = text -> output.write(rank, System.out, text);
        Consumer<byte[]> err = text -> {
            byte[] rest = FailureReport.extract(text, this::onReport);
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

    private void onReport(FailureReport report) {
        switch (report) {
            case FailureReport.HasJoined _ -> joined = true;
            case FailureReport.LeftBehind other -> leftBehind.add(other);
            default -> noted(report);
        }
    }

    boolean hasJoined() {
        return joined;
    }

    /** Returns the next process that this rank has said it shrank away from. */
    FailureReport.@Nullable LeftBehind nextLeftBehind() {
        return leftBehind.poll();
    }

    /** The first note stands: what a rank does after it has lost a peer follows from that. */
    private synchronized void noted(@Nullable FailureReport received) {
        firstSignNanos = Math.min(firstSignNanos, System.nanoTime());
        if (note == null) {
            note = received;
        }
    }

    int rank() {
        return rank;
    }

    /** Signals go through the handle, since {@link Process#destroy} would also close the pipes. */
    ProcessHandle handle() {
        return process.toHandle();
    }

    boolean isRunning() {
        return process.isAlive();
    }

    synchronized RankState state() {
        return new RankState(rank, process.isAlive() ? RankState.RUNNING : process.exitValue(), note, firstSignNanos);
    }

    /** Waits until all that the rank wrote before it ended has been passed on. */
    void drain() throws InterruptedException {
        for (LinePump pump : pumps) {
            pump.drain();
        }
    }
}
