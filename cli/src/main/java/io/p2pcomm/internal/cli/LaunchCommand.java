package io.p2pcomm.internal.cli;

import io.p2pcomm.internal.bootstrap.config.Durations;
import io.p2pcomm.internal.cli.inspect.TraceMerge;
import io.p2pcomm.internal.cli.launch.FailurePolicy;
import io.p2pcomm.internal.cli.launch.JobOutput;
import io.p2pcomm.internal.cli.launch.UserProgram;
import io.p2pcomm.internal.cli.rank.Failures;
import io.p2pcomm.internal.cli.rank.RankProperties;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.time.Instant;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.Callable;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.ITypeConverter;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;
import picocli.CommandLine.TypeConversionException;

@Command(
        name = "launch",
        customSynopsis = "p2pcomm launch -n N [OPTIONS] PROGRAM [ARGS...]",
        description = {
            "Starts and supervises N ranks of a program on this host.",
            "When one fails, it stops the others, says which failed first and exits with that rank's status."
        },
        footer = {
            "  p2pcomm launch -n 4 examples/Allgather.java",
            "  p2pcomm launch -n 8 --tag-output -J-Xmx8g train.jar --epochs 3",
            "  p2pcomm launch --nnodes 2 --node-rank 0 --nproc-per-node 8 \\",
            "      --master-addr n1 --log-dir logs train.jar"
        })
final class LaunchCommand implements Callable<Integer> {
    @Option(
            names = {"-n", "--nproc-per-node", "--nproc_per_node"},
            required = true,
            paramLabel = "N",
            description = "The number of ranks on this host.")
    int ranks;

    @Option(names = "--tag-output", description = "Begins each line with [RANK].")
    boolean tagged;

    @Option(names = "--keep-going", description = "Leaves the other ranks running when one fails.")
    boolean keepGoing;

    @Option(
            names = {"--max-restarts", "--max_restarts"},
            paramLabel = "N",
            description = "After a failure, ends the ranks and starts them again, up to N times.")
    int maxRestarts;

    @Option(
            names = "--replace",
            paramLabel = "N",
            description =
                    "Leaves the survivors running, and starts a new process for a lost rank, up to N times on this host. The program takes it in by grow().")
    int replacements;

    @Option(
            names = "--grace",
            paramLabel = "TIME",
            converter = Time.class,
            description = "How long ranks have between SIGTERM and SIGKILL, as in 90s. Default: 25s if the launcher"
                    + " gets SIGTERM, and 3s after a failure or Ctrl-C.")
    @Nullable
    Duration grace;

    @Option(
            names = {"--log-dir", "--log_dir"},
            paramLabel = "DIR",
            description = "Also keeps each rank's output in DIR/rank-RANK.log.")
    @Nullable
    Path logDir;

    @Option(
            names = "--trace",
            paramLabel = "DIR",
            description = "Records every operation in DIR, and merges the records into DIR/trace.json at the end.")
    @Nullable
    Path trace;

    @Mixin
    HostOptions hosts = new HostOptions();

    @Mixin
    ProgramOptions program = new ProgramOptions();

    @Mixin
    RankOptions rank = new RankOptions();

    @Override
    public Integer call() throws IOException, InterruptedException {
        FailurePolicy policy =
                new FailurePolicy(keepGoing || replacements > 0, maxRestarts, replacements, Optional.ofNullable(grace));
        UserProgram chosen = program.program();
        Map<String, String> variables = trace == null ? Map.of() : Map.of("P2PCOMM_TRACE", traceFolder(trace));
        Instant start = Instant.now();
        int status;
        try (JobOutput output = new JobOutput(tagged, RankProperties.onTerminal(), logDir)) {
            status = rank.launch(chosen, variables, hosts.placement(ranks), policy, output);
        }
        if (trace != null) {
            mergeTrace(trace, start);
        }
        return status;
    }

    private static String traceFolder(Path folder) throws IOException {
        try {
            return Files.createDirectories(folder).toAbsolutePath().toString();
        } catch (IOException e) {
            throw new IOException("cannot make the folder " + folder + " for --trace: " + Failures.reason(e), e);
        }
    }

    /** The job's own status stands, and its standard output stays its own. */
    private static void mergeTrace(Path folder, Instant start) {
        try {
            TraceMerge.merge(folder, start, System.err, System.err);
        } catch (IOException | IllegalArgumentException e) {
            Failures.report(e);
        }
    }

    /** Reads a time as the library's timeouts are written, but takes 0 too. */
    static final class Time implements ITypeConverter<Duration> {
        @Override
        public Duration convert(String text) {
            try {
                return Durations.capped(Durations.parseOrZero(text));
            } catch (IllegalArgumentException e) {
                throw new TypeConversionException("'" + text + "': " + e.getMessage());
            }
        }
    }
}
