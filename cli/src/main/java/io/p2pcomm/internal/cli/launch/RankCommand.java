package io.p2pcomm.internal.cli.launch;

import io.p2pcomm.internal.cli.rank.RankProperties;
import java.io.File;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/** The command that starts a rank: this JVM's Java, the user's options and program, what that lacks of this JVM's class path, and variables to add. */
public final class RankCommand {
    /** The folder with the AOT cache and the native libraries, where the start script has one. */
    private static final String LIB_PROPERTY = "p2pcomm.lib";

    private static final String PARALLELISM = "-Djava.util.concurrent.ForkJoinPool.common.parallelism=";

    private final List<String> options;
    private final UserProgram program;
    private final Map<String, String> variables;
    private final List<String> ownJars = new ArrayList<>();

    /** Only the launcher's own commands use Jackson, so it comes last in any case. */
    private final List<String> lastJars = new ArrayList<>();

    private final ProgramJars programJars;

    /** Looks into the program's jars. */
    public RankCommand(List<String> options, UserProgram program, Map<String, String> variables) {
        this.options = options;
        this.program = program;
        this.variables = variables;
        for (String entry : System.getProperty("java.class.path").split(File.pathSeparator, -1)) {
            (isJarOf("jackson", entry) ? lastJars : ownJars).add(entry);
        }
        this.programJars = ProgramJars.compare(program.classPath(), ownJars);
    }

    Map<String, String> variables() {
        return variables;
    }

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
        if (localRanks > 1 && !userChoseParallelism(chosen)) {
            // The thread that starts a parallel stream works on it too, so the pool has one fewer, as by default.
            command.add(PARALLELISM + Math.max(1, coresForEach(localRanks) - 1));
        }
        String lib = System.getProperty(LIB_PROPERTY);
        if (lib != null) {
            if (chosen.stream().noneMatch(option -> option.startsWith("-Djava.library.path="))) {
                command.add("-Djava.library.path=" + libraryPath(Path.of(lib, "native")));
            }
            if (!programJars.differs() && chosen.stream().noneMatch(RankCommand::choosesCache)) {
                command.addAll(cacheOptions(Path.of(lib, "p2pcomm.aot")));
            }
        }
        command.addAll(properties);
        command.addAll(program.jvmOptions());
        options.forEach(option -> command.add(RankProperties.forRank(option, rank)));
        command.addAll(List.of("-cp", String.join(File.pathSeparator, classPath(lib)), program.main()));
        command.addAll(program.arguments());
        return command;
    }

    /** Each rank's share of this host's cores. */
    static int coresForEach(int localRanks) {
        return Math.max(1, Runtime.getRuntime().availableProcessors() / localRanks);
    }

    /** A count of processors in a variable is the launcher's too, and so the whole host's. With -J it is each rank's. */
    private boolean userChoseParallelism(List<String> chosen) {
        return chosen.stream().anyMatch(option -> option.startsWith(PARALLELISM))
                || options.stream().anyMatch(option -> option.startsWith("-XX:ActiveProcessorCount="));
    }

    /**
     * The program's classes win. The AOT cache only fits a class path that begins with the launcher's jars, so those still come
     * first where that makes no difference.
     */
    private List<String> classPath(@Nullable String lib) {
        List<String> classPath = new ArrayList<>();
        if (programJars.differs()) {
            classPath.addAll(program.classPath());
            ownJars.stream().filter(this::isMissing).forEach(classPath::add);
        } else {
            classPath.addAll(ownJars);
            program.classPath()
                    .forEach(entry -> classPath.add(lib == null ? entry : keepingCacheValid(Path.of(lib), entry)));
        }
        classPath.addAll(lastJars);
        return classPath;
    }

    /**
     * Even behind the program's jars, a second back end makes SLF4J warn. Two versions of Netty make a mixture that hangs, where
     * one that is too old gives a clear error. A program that has both the library and Netty needs no part of ours.
     */
    private boolean isMissing(String jar) {
        if (isJarOf("netty", jar)) {
            return !programJars.covered().contains(jar) && !(programJars.hasNetty() && programJars.hasLibrary());
        }
        return !(isJarOf("logback", jar) && programJars.hasLogging());
    }

    private static boolean isJarOf(String project, String entry) {
        return new File(entry).getName().startsWith(project + "-");
    }

    /** The launcher's folder has the native part of its own Netty, which another version must not load. */
    private String libraryPath(Path nativeFolder) {
        boolean otherNetty = programJars.differs() && programJars.hasNetty();
        return Arrays.stream(System.getProperty("java.library.path").split(File.pathSeparator, -1))
                .filter(folder -> !otherNetty || !Path.of(folder).equals(nativeFolder))
                .collect(Collectors.joining(File.pathSeparator));
    }

    /** Returns the options that the user has chosen, with -J or in a variable. No default may override one. */
    List<String> usersOptions() {
        return JavaOptionVariables.around(options);
    }

    /**
     * A cache fits one set of modules. Running a source file adds ALL-DEFAULT, which is what a class path gets anyway,
     * so naming it everywhere lets one cache serve all programs. A JVM whose options do not fit goes without, silently.
     */
    private static List<String> cacheOptions(Path cache) {
        return List.of(
                "-XX:AOTCache=" + cache,
                "-Xlog:aot*=off,cds*=off",
                "--add-modules=ALL-DEFAULT",
                // Replaying the cache's profiles has the compiler take a core just as the ranks begin.
                // Without it, two ranks on two cores make their first hundred calls in 39 ms, not 84.
                "-XX:+UnlockDiagnosticVMOptions",
                "-XX:-AOTReplayTraining");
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
