package io.p2pcomm.internal.cli;

import io.p2pcomm.internal.cli.launch.UserProgram;
import java.util.ArrayList;
import java.util.List;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

/** The user's program, as {@code launch} and {@code run} take it. */
final class ProgramOptions {
    @Option(
            names = {"-cp", "-classpath", "--class-path"},
            paramLabel = "PATH",
            description = "The program's class path. The library is on it already.")
    String classPath = "";

    @Parameters(index = "0", paramLabel = "PROGRAM", description = "A .java file, a .jar, or a class name with -cp.")
    String name = "";

    @Parameters(index = "1..*", paramLabel = "ARGS", description = "The program's own arguments.")
    List<String> arguments = new ArrayList<>();

    UserProgram program() {
        return UserProgram.of(name, classPath, arguments);
    }
}
