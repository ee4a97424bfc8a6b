package io.p2pcomm.internal.cli;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.p2pcomm.CommException;
import io.p2pcomm.internal.bootstrap.config.DescriptorLimit;
import io.p2pcomm.internal.cli.launch.HostLauncher;
import io.p2pcomm.internal.cli.rank.Failures;
import java.io.IOException;
import java.io.InputStream;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import picocli.CommandLine;
import picocli.CommandLine.Command;
import picocli.CommandLine.ExitCode;
import picocli.CommandLine.IVersionProvider;
import picocli.CommandLine.Option;
import picocli.CommandLine.ParameterException;
import picocli.CommandLine.ScopeType;

/** The {@code p2pcomm} command. */
@Command(
        name = "p2pcomm",
        description = "Starts, times and checks jobs of the P2PComm collective communicator.",
        versionProvider = Main.Version.class,
        synopsisSubcommandLabel = "COMMAND",
        footerHeading = "%nExamples:%n",
        footer = {
            "  p2pcomm launch -n 4 examples/Allgather.java",
            "  p2pcomm allgather -n 4 --input 'part-{rank}.npy' --output all.npy",
            "  p2pcomm bench allreduce -n 2 -b 8 -e 64M -f 4",
            "  p2pcomm doctor",
            "  p2pcomm status",
            "",
            "Each command has its own --help."
        })
public final class Main {
    private static final List<String> COMMANDS =
            List.of("launch", "run", "allgather", "bench", "doctor", "status", "trace", "completion");

    @Option(
            names = {"-h", "--help"},
            usageHelp = true,
            scope = ScopeType.INHERIT,
            description = "Shows this help.")
    boolean help;

    @Option(
            names = {"-V", "--version"},
            versionHelp = true,
            description = "Shows the version.")
    boolean version;

    private Main() {}

    public static void main(String[] args) {
        if (args.length == 0) {
            commandLine().usage(System.err);
            System.exit(ExitCode.USAGE);
        }
        int status;
        try {
            if (args[0].equals("launch")) {
                DescriptorLimit.requireToLaunch();
            }
            status = execute(args);
        } catch (CommException | Error thrown) {
            Failures.report(thrown);
            status = ExitCode.SOFTWARE;
        }
        System.exit(status);
    }

    /** Reading annotations and loading Netty take most of a launcher's start, so the two overlap. */
    static int execute(String... args) {
        CompletableFuture<?> loaded = args[0].equals("launch")
                ? CompletableFuture.runAsync(
                        HostLauncher::warmUp,
                        task -> Thread.ofPlatform().daemon().start(task))
                : CompletableFuture.completedFuture(null);
        return commandLine(COMMANDS.contains(args[0]) ? List.of(args[0]) : COMMANDS)
                .setExecutionStrategy(parsed -> {
                    try {
                        loaded.join();
                    } catch (CompletionException e) {
                        Failures.report(Objects.requireNonNull(e.getCause()));
                        return ExitCode.SOFTWARE;
                    }
                    return new CommandLine.RunLast().execute(parsed);
                })
                .execute(args);
    }

    static CommandLine commandLine() {
        return commandLine(COMMANDS);
    }

    private static Object command(String name) {
        return switch (name) {
            case "launch" -> new LaunchCommand();
            case "run" -> new RunCommand();
            case "allgather" -> new AllgatherCommand();
            case "bench" -> new BenchCommand();
            case "doctor" -> new DoctorCommand();
            case "status" -> new StatusCommand();
            case "trace" -> new TraceCommand();
            case "completion" -> new CompletionCommand();
            default -> throw new IllegalArgumentException(name);
        };
    }

    private static CommandLine commandLine(List<String> names) {
        CommandLine commands = new CommandLine(new Main());
        names.forEach(name -> commands.addSubcommand(command(name)));
        commands.setExpandAtFiles(false)
                .setCaseInsensitiveEnumValuesAllowed(true)
                .setParameterExceptionHandler((failure, _) -> refuse(failure))
                .setExecutionExceptionHandler((failure, _, _) -> {
                    Failures.report(failure);
                    return ExitCode.SOFTWARE;
                });
        commands.getSubcommands().forEach((name, command) -> {
            command.setStopAtPositional(List.of("launch", "run").contains(name));
            command.getCommandSpec().usageMessage().sortOptions(false).footerHeading("%nExamples:%n");
        });
        return commands;
    }

    private static int refuse(ParameterException failure) {
        CommandLine command = failure.getCommandLine();
        command.getErr()
                .println("p2pcomm: " + Failures.describe(failure) + " (see "
                        + command.getCommandSpec().qualifiedName() + " --help)");
        return ExitCode.USAGE;
    }

    /** Reads the version that the build has filled in. */
    static final class Version implements IVersionProvider {
        static String line() throws IOException {
            try (InputStream text = Main.class.getResourceAsStream("version.txt")) {
                return "p2pcomm " + new String(text.readAllBytes(), UTF_8).strip();
            }
        }

        @Override
        public String[] getVersion() throws IOException {
            return new String[] {line()};
        }
    }
}
