package io.p2pcomm.internal.cli;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.p2pcomm.internal.cli.rank.Failures;
import java.io.IOException;
import java.io.InputStream;
import java.util.List;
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
        subcommands = {
            LaunchCommand.class,
            RunCommand.class,
            AllgatherCommand.class,
            BenchCommand.class,
            DoctorCommand.class,
            CompletionCommand.class
        },
        footerHeading = "%nExamples:%n",
        footer = {
            "  p2pcomm launch -n 4 examples/Allgather.java",
            "  p2pcomm allgather -n 4 --input 'part-{rank}.npy' --output all.npy",
            "  p2pcomm bench allreduce -n 2 -b 8 -e 64M -f 4",
            "  p2pcomm doctor",
            "",
            "Each command has its own --help."
        })
public final class Main {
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
        CommandLine commands = commandLine();
        if (args.length == 0) {
            commands.usage(System.err);
            System.exit(ExitCode.USAGE);
        }
        System.exit(commands.execute(args));
    }

    static CommandLine commandLine() {
        CommandLine commands = new CommandLine(new Main())
                .setExpandAtFiles(false)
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
