package io.p2pcomm.internal.cli;

import io.p2pcomm.CommOptions;
import io.p2pcomm.internal.bootstrap.Settings;
import io.p2pcomm.internal.cli.launch.Exec;
import io.p2pcomm.internal.cli.launch.Jvm;
import io.p2pcomm.internal.cli.launch.Launcher;
import io.p2pcomm.internal.cli.launch.Output;
import io.p2pcomm.internal.cli.launch.Placement;
import io.p2pcomm.internal.cli.launch.Program;
import io.p2pcomm.internal.cli.rank.RankProperties;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Option;

/** The options for a rank's JVM, which every command that starts one has, and the two ways to start it. */
final class RankOptions {
    enum LogLevel {
        ERROR,
        WARN,
        INFO,
        DEBUG,
        TRACE
    }

    @Option(
            names = {"-J", "--jvm-option"},
            paramLabel = "OPTION",
            description = "An option for each rank's JVM, as in -J-Xmx8g. Repeatable.")
    List<String> jvmOptions = new ArrayList<>();

    @Option(
            names = "--log-file",
            paramLabel = "FILE",
            description = "Appends each rank's log to FILE, in which {rank} stands for the rank.")
    String logFile = "";

    @Option(
            names = "--log-level",
            paramLabel = "LEVEL",
            description = "error, warn, info, debug or trace. Default: warn, or info with --log-file.")
    @Nullable
    LogLevel logLevel;

    /** Runs this host's ranks, and returns the exit status. */
    int launch(Program program, Placement placement, Output output, boolean keepGoing)
            throws IOException, InterruptedException {
        return new Launcher(jvm(program), properties(), placement, keepGoing).run(output);
    }

    /** Turns this process into one rank. Returns only if it cannot. */
    RuntimeException become(Program program, PeerOptions peers) {
        Jvm jvm = jvm(program);
        PeerOptions.Seat seat = peers.seat();
        properties().createLogFile(seat.rank());
        return Exec.become(jvm, properties().options(seat.rank(), false), seat.environment());
    }

    private Jvm jvm(Program program) {
        for (String option : jvmOptions) {
            if (!option.startsWith("-")) {
                throw new IllegalArgumentException("a JVM option begins with a dash, as in -J-Xmx8g, not " + option);
            }
        }
        // A wrong P2PCOMM_ variable is reported here, once, rather than by every rank.
        var _ = Settings.resolve(CommOptions.defaults(), System.getenv());
        return new Jvm(jvmOptions, program);
    }

    private RankProperties properties() {
        return new RankProperties(logFile, logLevel == null ? "" : logLevel.name());
    }
}
