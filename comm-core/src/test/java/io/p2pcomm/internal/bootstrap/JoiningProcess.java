package io.p2pcomm.internal.bootstrap;

import io.p2pcomm.CommException;
import io.p2pcomm.CommOptions;
import io.p2pcomm.P2PComm;
import io.p2pcomm.Rendezvous;
import io.p2pcomm.internal.api.Internals;
import io.p2pcomm.internal.bootstrap.config.Settings;
import io.p2pcomm.internal.transport.tcp.SocketPoller;
import io.p2pcomm.testing.Jvms;
import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Set;

/** A rank in a JVM of its own. It joins, prints one line, and stays until its input ends. */
final class JoiningProcess implements AutoCloseable {
    private final Process process;

    /** Starts {@link #main} behind a command such as {@code nsenter}, with nothing in its environment but the given. */
    JoiningProcess(List<String> prefix, Map<String, String> environment, Path temporary, String... arguments)
            throws IOException {
        List<String> command = new ArrayList<>(prefix);
        command.addAll(Jvms.core().command("-Djava.io.tmpdir=" + temporary));
        command.add(JoiningProcess.class.getName());
        command.addAll(List.of(arguments));
        ProcessBuilder builder = new ProcessBuilder(command).redirectErrorStream(true);
        builder.environment().keySet().retainAll(Set.of("PATH"));
        builder.environment().putAll(Map.of("P2PCOMM_SECRET", Joiner.SECRET, "P2PCOMM_INIT_TIMEOUT", "60s"));
        builder.environment().putAll(environment);
        process = builder.start();
    }

    /** Returns the first line that it printed, which a JVM warning would spoil. */
    String line() throws IOException {
        return process.inputReader().readLine();
    }

    void letGo() throws IOException {
        process.getOutputStream().close();
    }

    int exitCode() throws InterruptedException {
        return process.waitFor();
    }

    @Override
    public void close() {
        process.destroyForcibly().onExit().join();
    }

    /** Takes {@code environment}, {@code folder PATH RANK SIZE}, or {@code stall}, which connects and goes no further. */
    public static void main(String[] arguments) throws IOException {
        if (arguments[0].equals("stall")) {
            Settings settings = Settings.resolve(CommOptions.defaults(), System.getenv());
            Job.fromEnvironment(settings, System.getenv())
                    .connect(new SocketPoller(false, Thread.currentThread()::equals), settings);
            report("connected");
            return;
        }
        try (P2PComm comm = arguments[0].equals("environment")
                ? P2PComm.fromEnvironment()
                : P2PComm.join(
                        Rendezvous.inFolder(Path.of(arguments[1])),
                        Integer.parseInt(arguments[2]),
                        Integer.parseInt(arguments[3]))) {
            long[] gathered = comm.allgather(100L + comm.rank());
            List<String> links = Internals.paths(comm).peers().stream()
                    .filter(peer -> peer.rank() != comm.rank())
                    .map(peer -> peer.rank() + "=" + peer.link())
                    .toList();
            report("%s %s, %d of %d on host %d of %d"
                    .formatted(
                            Arrays.toString(gathered),
                            links,
                            comm.localRank(),
                            comm.localSize(),
                            comm.hostIndex(),
                            comm.hostCount()));
        } catch (CommException | IllegalArgumentException e) {
            report(e.getMessage());
        }
    }

    private static void report(String line) throws IOException {
        System.out.println(line);
        System.in.readAllBytes();
    }
}
