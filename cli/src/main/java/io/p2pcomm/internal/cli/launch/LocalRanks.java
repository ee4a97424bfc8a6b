package io.p2pcomm.internal.cli.launch;

import io.p2pcomm.internal.launcher.LaunchedRank;
import io.p2pcomm.internal.launcher.OwnLauncher;
import java.io.IOException;
import java.security.SecureRandom;
import java.time.Duration;
import java.util.Collection;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.TimeUnit;
import java.util.function.BooleanSupplier;
import java.util.function.Function;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * The processes of one attempt on this host: the ranks, and whatever they start. It starts and ends them, and leaves the
 * decisions to the {@link Supervisor}, whose thread makes all calls but those that say otherwise.
 */
final class LocalRanks implements AutoCloseable {
    private static final Duration POLL = Duration.ofMillis(20);

    /** For a rank's children to end once the ranks have, within the grace. */
    private static final Duration CHILDREN_TO_END = Duration.ofSeconds(3);

    /** For the system to take a killed process away, with its ports and its GPU memory. */
    private static final Duration TO_VANISH = Duration.ofSeconds(5);

    private final JobOutput output;
    private final LauncherGroup launchers;
    private final SecureRandom random = new SecureRandom();
    private final Watchdog watchdog = new Watchdog();
    private final List<RankProcess> ranks = new CopyOnWriteArrayList<>();
    private final BlockingQueue<RankProcess> exits = new LinkedBlockingQueue<>();

    LocalRanks(JobOutput output, LauncherGroup launchers) throws IOException {
        this.output = output;
        this.launchers = launchers;
        List<RankProcess> listeners = ranks;
        launchers.passTestimonyTo(ended -> listeners.forEach(rank -> rank.tell(ended)));
    }

    /** Starts a rank. {@code command} takes the JVM options that connect it with this launcher. */
    RankProcess start(int rank, Function<List<String>, ProcessBuilder> command) throws IOException {
        LaunchedRank name = new LaunchedRank(rank, random.nextLong());
        RankSocket socket = RankSocket.listen("p2pcomm-" + Long.toHexString(random.nextLong()))
                .orElse(null);
        if (socket == null) {
            output.say("no temporary folder takes a socket, so rank " + rank + " cannot tell its launcher anything");
        } else {
            watchdog.made(socket.path());
        }
        ProcessBuilder builder =
                command.apply(socket == null ? List.of() : List.of(OwnLauncher.option(name, socket.path())));
        builder.environment().put(watchdog.mark(), "[" + ranks.size() + "]");
        RankProcess started = new RankProcess(name, builder, socket);
        watchdog.started(started.handle());
        ranks.add(started);
        started.watch(output, launchers::testify, exits::add);
        return started;
    }

    /** Returns the next rank to exit, or null if none does in time. */
    @Nullable
    RankProcess nextExit(Duration patience) throws InterruptedException {
        RankProcess exited = exits.poll(patience.toNanos(), TimeUnit.NANOSECONDS);
        if (exited != null) {
            watchdog.ended(exited.handle());
        }
        return exited;
    }

    List<RankProcess> all() {
        return List.copyOf(ranks);
    }

    /** Any thread may call. */
    List<RankProcess> running() {
        return ranks.stream().filter(RankProcess::isRunning).toList();
    }

    /** Passes a signal on to the ranks. Any thread may call. */
    void forward(int signal) {
        running().forEach(rank -> Processes.notify(rank.handle(), signal));
    }

    /** Sends SIGTERM to all processes, and SIGKILL once the time is up. Returns the ranks that had to be killed. */
    List<RankProcess> end(BooleanSupplier timeIsUp) throws InterruptedException {
        Set<ProcessHandle> processes = family(ranks, "");
        processes.forEach(ProcessHandle::destroy);
        while (!running().isEmpty() && !timeIsUp.getAsBoolean()) {
            var _ = nextExit(POLL);
        }
        List<RankProcess> overdue = running();
        awaitEnd(processes, CHILDREN_TO_END, timeIsUp);
        // The search is repeated for what the ranks have started meanwhile.
        processes.addAll(family(ranks, ""));
        kill(processes);
        return overdue;
    }

    /** Kills one rank if it still runs, and all that it has started. */
    void kill(RankProcess rank) throws InterruptedException {
        kill(family(List.of(rank), "[" + ranks.indexOf(rank) + "]"));
    }

    private static void kill(Set<ProcessHandle> processes) throws InterruptedException {
        processes.forEach(ProcessHandle::destroyForcibly);
        awaitEnd(processes, TO_VANISH, () -> false);
    }

    /** Returns the ranks, the processes whose mark begins with the text, and the descendants of either. */
    private Set<ProcessHandle> family(List<RankProcess> roots, String mark) {
        Set<ProcessHandle> found = new LinkedHashSet<>();
        roots.stream().filter(RankProcess::isRunning).map(RankProcess::handle).forEach(found::add);
        found.addAll(Processes.withVariable(watchdog.mark() + "=" + mark));
        // Listing descendants reads the whole process table, so it is done only from the top of each tree.
        List<ProcessHandle> descendants = found.stream()
                .flatMap(process -> process.parent().filter(found::contains).isPresent()
                        ? Stream.<ProcessHandle>empty()
                        : process.descendants())
                .toList();
        found.addAll(descendants);
        return found;
    }

    private static void awaitEnd(Collection<ProcessHandle> processes, Duration patience, BooleanSupplier timeIsUp)
            throws InterruptedException {
        long start = System.nanoTime();
        while (processes.stream().anyMatch(Processes::isRunning)
                && System.nanoTime() - start < patience.toNanos()
                && !timeIsUp.getAsBoolean()) {
            Thread.sleep(POLL);
        }
    }

    void drain() throws InterruptedException {
        for (RankProcess rank : ranks) {
            rank.drain();
        }
    }

    /** Leaves what still runs to itself, as a job that has succeeded does with a daemon that it started. */
    void release() {
        watchdog.dismiss();
    }

    /** Kills whatever has not been {@linkplain #release released}. */
    @Override
    public void close() {
        watchdog.close();
    }
}
