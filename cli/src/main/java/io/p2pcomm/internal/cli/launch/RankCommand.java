package io.p2pcomm.internal.cli.launch;

import io.p2pcomm.internal.cli.rank.RankProperties;
import java.io.File;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;

/** The command that starts a rank: this JVM's Java and class path, then the user's options and program, and variables to add. */
public record RankCommand(List<String> options, UserProgram program, Map<String, String> variables) {
    /** The folder with the AOT cache and the native libraries, where the start script has one. */
    private static final String LIB_PROPERTY = "p2pcomm.lib";

    /** The code that every operation runs. */
    static final List<String> HOT_CODE = List.of(
            "io.p2pcomm.P2PComm",
            "io.p2pcomm.internal.api.*",
            "io.p2pcomm.internal.engine.*",
            "io.p2pcomm.internal.memory.*",
            "io.p2pcomm.internal.message.*",
            "io.p2pcomm.internal.reduce.*",
            "io.p2pcomm.internal.transport.*",
            "io.netty.*");

    /** Returns the command line of one of so many ranks on this host, with properties that the user's options may override. */
    List<String> command(int rank, List<String> properties, int localRanks) {
        List<String> chosen = usersOptions();
        List<String> command = new ArrayList<>();
        command.add(Path.of(System.getProperty("java.home"), "bin", "java").toString());
        command.add("--enable-native-access=ALL-UNNAMED");
        // The counters' file in the temporary folder would outlive a kill.
        if (!chosen.contains("-XX:+UsePerfData")) {
            command.add("-XX:-UsePerfData");
        }
        String lib = System.getProperty(LIB_PROPERTY);
        if (lib != null) {
            if (chosen.stream().noneMatch(option -> option.startsWith("-Djava.library.path="))) {
                command.add("-Djava.library.path=" + System.getProperty("java.library.path"));
            }
            command.add("-XX:CompileCommandFile=" + Path.of(lib, "compile-commands"));
            if (localRanks >= Runtime.getRuntime().availableProcessors()) {
                command.addAll(waitingForTheCompiler());
            }
            if (chosen.stream().noneMatch(RankCommand::choosesCache)) {
                command.addAll(cacheOptions(Path.of(lib, "p2pcomm.aot")));
            }
        }
        command.addAll(properties);
        command.addAll(program.jvmOptions());
        options.forEach(option -> command.add(RankProperties.forRank(option, rank)));

        // Only the launcher's own commands use Jackson, so a program's version of it comes first.
        Map<Boolean, List<String>> own = Arrays.stream(
                        System.getProperty("java.class.path").split(File.pathSeparator, -1))
                .collect(Collectors.partitioningBy(
                        entry -> new File(entry).getName().startsWith("jackson-")));
        List<String> classPath = new ArrayList<>(own.getOrDefault(false, List.of()));
        program.classPath()
                .forEach(entry -> classPath.add(lib == null ? entry : keepingCacheValid(Path.of(lib), entry)));
        classPath.addAll(own.getOrDefault(true, List.of()));
        command.addAll(List.of("-cp", String.join(File.pathSeparator, classPath), program.main()));
        command.addAll(program.arguments());
        return command;
    }

    /** Returns the options that the user has chosen, with -J or in a variable. No default may override one. */
    List<String> usersOptions() {
        return JavaOptionVariables.around(options);
    }

    /**
     * With no core to spare, a compiler thread would take turns with a spinning rank, and every turn would stall all its
     * peers. It is quicker for the rank to stand still until its method is compiled.
     */
    private static List<String> waitingForTheCompiler() {
        List<String> commands = new ArrayList<>(List.of("-XX:CompileCommand=quiet"));
        HOT_CODE.forEach(classes -> commands.add("-XX:CompileCommand=BackgroundCompilation," + classes + "::*,false"));
        return commands;
    }

    /**
     * A cache fits one set of modules. Running a source file adds ALL-DEFAULT, which is what a class path gets anyway,
     * so naming it everywhere lets one cache serve all programs. A JVM whose options do not fit goes without, silently.
     */
    private static List<String> cacheOptions(Path cache) {
        return List.of("-XX:AOTCache=" + cache, "-Xlog:aot*=off,cds*=off", "--add-modules=ALL-DEFAULT");
    }

    /**
     * An unpacked archive is not where its cache was made. The JVM allows for that only if all of the class path has
     * moved to one folder, so there the user's entries are written as paths that lead out from that folder.
     */
    private static String keepingCacheValid(Path lib, String entry) {
        boolean archive = lib.resolveSibling("runtime").equals(Path.of(System.getProperty("java.home")));
        return archive ? lib + "/..".repeat(lib.getNameCount()) + Path.of(entry).toAbsolutePath() : entry;
    }

    private static boolean choosesCache(String option) {
        return option.startsWith("-Xshare") || option.startsWith("-XX:Shared") || option.startsWith("-XX:AOT");
    }
}
