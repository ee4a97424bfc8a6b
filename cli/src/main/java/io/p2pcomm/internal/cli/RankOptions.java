package io.p2pcomm.internal.cli;

import io.p2pcomm.CommOptions;
import io.p2pcomm.internal.bootstrap.config.Settings;
import io.p2pcomm.internal.cli.launch.Exec;
import io.p2pcomm.internal.cli.launch.FailurePolicy;
import io.p2pcomm.internal.cli.launch.HostLauncher;
import io.p2pcomm.internal.cli.launch.JobOutput;
import io.p2pcomm.internal.cli.launch.Placement;
import io.p2pcomm.internal.cli.launch.RankCommand;
import io.p2pcomm.internal.cli.launch.UserProgram;
import io.p2pcomm.internal.cli.rank.RankProperties;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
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
            description =
                    "An option for each rank's JVM, as in -J-Xmx8g, in which {rank} stands for the rank. Repeatable.")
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

    /** Runs this host's ranks with some further variables, and returns the exit status. */
    int launch(
            UserProgram program,
            Map<String, String> variables,
            Placement placement,
            FailurePolicy policy,
            JobOutput output)
            throws IOException, InterruptedException {
        return new HostLauncher(jvm(program, variables), properties(), placement, policy, output).run();
    }

    /** Turns this process into one rank. Returns only if it cannot. */
    RuntimeException become(UserProgram program, PeerOptions peers) {
        RankCommand jvm = jvm(program, Map.of());
        PeerOptions.ChosenRank assignment = peers.assignment();
        properties().createLogFile(assignment.rank());
        return Exec.become(
                jvm, assignment.rank(), properties().options(assignment.rank(), false), assignment.environment());
    }

    private RankCommand jvm(UserProgram program, Map<String, String> variables) {
        for (String option : jvmOptions) {
            if (!option.startsWith("-")) {
                throw new IllegalArgumentException("a JVM option begins with a dash, as in -J-Xmx8g, not " + option);
            }
        }
        // A wrong P2PCOMM_ variable is reported here, once, rather than by every rank.
        var _ = Settings.resolve(CommOptions.defaults(), System.getenv());
        return new RankCommand(jvmOptions, program, variables);
    }

    private RankProperties properties() {
        return new RankProperties(logFile, logLevel == null ? "" : logLevel.name());
    }
}
