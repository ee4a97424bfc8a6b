package io.p2pcomm.internal.cli.launch;

import io.p2pcomm.internal.launcher.LaunchedRank;
import io.p2pcomm.internal.launcher.LauncherMessage;
import io.p2pcomm.internal.launcher.LauncherMessage.Subject;
import java.io.IOException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Queue;
import java.util.Set;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/** One rank's process, what it has told its launcher, and how it ended. Any thread may call. */
final class RankProcess {
    /** A signal that is ignored stays so across an exec, until the program sets a handler. Java cannot arrange that. */
    private static final String IGNORING_USR1 = "trap '' USR1; exec \"$@\" </dev/null";

    private static final Duration POLL = Duration.ofMillis(50);
    private static final int POLLS_PER_HEARTBEAT = 20;

    /** However short its peer timeout, a rank has this long to answer its launcher. */
    private static final Duration LEAST_PATIENCE = Duration.ofSeconds(10);

    private final LaunchedRank name;
    private final Process process;
    private final @Nullable RankSocket socket;
    private final List<LinePump> pumps = new ArrayList<>();
    private final Set<LaunchedRank> leftOut = new LinkedHashSet<>();
    private final Queue<LaunchedRank> leftBehind = new ConcurrentLinkedQueue<>();
    private @Nullable FailureReport note;
    private long firstSignNanos = Long.MAX_VALUE;
    private boolean joined;
    private Duration patience = LEAST_PATIENCE;

    /** Counted in polls, so that time in which the whole job was stopped does not count. */
    private long pollsSinceHeard;

    /** Set only once all that the rank said has been read, and its end has been made known. */
    private volatile boolean ended;

    /** Starts a rank. It has no socket where none could be made. */
    RankProcess(LaunchedRank name, ProcessBuilder builder, @Nullable RankSocket socket) throws IOException {
        // With -p, bash reads no start-up file.
        List<String> command = new ArrayList<>(List.of("bash", "-p", "-c", IGNORING_USR1, "p2pcomm-rank"));
        command.addAll(builder.command());
        this.name = name;
        this.socket = socket;
        this.process = builder.command(command).start();
    }

    /**
     * Passes the rank's output on, and watches it on a thread of its own.
     *
     * @param testify gets the launcher's word as a witness, when the process has ended
     * @param onExit is called after that
     */
    void watch(JobOutput output, Consumer<LauncherMessage> testify, Consumer<RankProcess> onExit) {
        Consumer<byte[]> out = text -> output.write(rank(), System.out, text);
        Consumer<byte[]> err = text -> output.write(rank(), System.err, text);
        pumps.add(new LinePump(process.getInputStream(), output.isTerminal(), out).start());
        pumps.add(new LinePump(process.getErrorStream(), output.isTerminal(), err).start());
        Thread.ofPlatform().daemon().name("p2pcomm-rank-" + rank()).start(() -> {
            try {
                while (!process.waitFor(POLL)) {
                    poll();
                }
                List<LaunchedRank> testimony = finish();
                if (!testimony.isEmpty()) {
                    testify.accept(LauncherMessage.of(Subject.ENDED, testimony));
                }
                ended = true;
                onExit.accept(this);
            } catch (InterruptedException e) {
                Thread.currentThread().interrupt();
            }
        });
    }

    private synchronized void poll() {
        if (socket != null) {
            // One heartbeat at a time, so that none piles up for a rank that does not read them.
            if (joined && ++pollsSinceHeard == POLLS_PER_HEARTBEAT) {
                socket.send(LauncherMessage.of(Subject.HEARTBEAT, 0));
            }
            socket.poll(this::onMessage);
        }
    }

    /** Returns the rank and those whom its votes have left out, or nothing if the launcher cannot be sure of them. */
    private synchronized List<LaunchedRank> finish() {
        long now = System.nanoTime();
        poll();
        firstSignNanos = Math.min(firstSignNanos, now);
        if (socket == null) {
            return List.of();
        }
        socket.close();
        List<LaunchedRank> testimony = new ArrayList<>(List.of(name));
        testimony.addAll(leftOut);
        return socket.mayHaveMissedMessages() ? List.of() : testimony;
    }

    private void onMessage(LauncherMessage message) {
        switch (message.subject()) {
            case JOINED -> {
                joined = true;
                patience = Duration.ofMillis(Math.max(LEAST_PATIENCE.toMillis(), message.number()));
            }
            case THREW, FOLLOWS -> {
                note = FailureReport.of(message);
                firstSignNanos = message.sentNanos();
            }
            case LEAVES_OUT -> leftOut.addAll(message.ranks());
            case LEFT_BEHIND -> leftBehind.addAll(message.ranks());
            default -> pollsSinceHeard = 0;
        }
    }

    /** Passes on a launcher's word that another rank has ended. */
    synchronized void tell(LauncherMessage testimony) {
        if (socket != null && process.isAlive()) {
            socket.send(testimony);
        }
    }

    /** A rank that has no way to say so may have. */
    synchronized boolean hasJoined() {
        return joined || socket == null;
    }

    /** Whether the rank has joined and no longer answers: it is frozen, or has closed its communicators. */
    synchronized boolean isSilent() {
        return POLL.multipliedBy(pollsSinceHeard - POLLS_PER_HEARTBEAT).compareTo(patience) > 0;
    }

    /** Returns the next process that this rank has said it shrank away from. */
    @Nullable
    LaunchedRank nextLeftBehind() {
        return leftBehind.poll();
    }

    LaunchedRank name() {
        return name;
    }

    int rank() {
        return name.rank();
    }

    /** Signals go through the handle, since {@link Process#destroy} would also close the pipes. */
    ProcessHandle handle() {
        return process.toHandle();
    }

    boolean isRunning() {
        return !ended;
    }

    synchronized RankState state() {
        return new RankState(rank(), ended ? process.exitValue() : RankState.RUNNING, note, firstSignNanos);
    }

    /** Waits until all that the rank wrote before it ended has been passed on. */
    void drain() throws InterruptedException {
        for (LinePump pump : pumps) {
            pump.drain();
        }
    }
}
