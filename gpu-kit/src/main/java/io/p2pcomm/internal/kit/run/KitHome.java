package io.p2pcomm.internal.kit.run;

import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Collectors;

/** The unpacked kit, as scripts/gpu-kit lays it out, and the commands that start its programs. */
public record KitHome(Path folder) {
    public Path file(String name) {
        return folder.resolve(name);
    }

    /** Returns the command that runs a program in one process, which takes the library's settings from no launcher. */
    public List<String> program(Class<?> main, List<String> arguments) throws IOException {
        return java(List.of(), "classpath", main.getName(), arguments);
    }

    /** Returns the command that runs a program beside comm-cuda's tests. */
    public List<String> besideTests(List<String> options, Class<?> main, List<String> arguments) throws IOException {
        List<String> all = new ArrayList<>(options);
        all.add("-XX:TieredStopAtLevel=1");
        return java(all, "test-classpath", main.getName(), arguments);
    }

    /** Returns the command {@code p2pcomm COMMAND -n RANKS ARGUMENTS}. */
    public List<String> p2pcomm(String command, int ranks, List<String> arguments) throws IOException {
        // The option -Xshare stops the launcher from looking for an AOT cache, which the kit does not have.
        List<String> all = new ArrayList<>(List.of(command, "-n", Integer.toString(ranks), "-J-Xshare:auto"));
        all.addAll(arguments);
        List<String> options = List.of("-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Dp2pcomm.lib=" + file("lib"));
        return java(options, "classpath", "io.p2pcomm.internal.cli.Main", all);
    }

    /** Returns the command that runs a class of the kit, or one of the examples, on so many ranks. */
    public List<String> launch(int ranks, String main, List<String> arguments) throws IOException {
        List<String> all =
                new ArrayList<>(List.of("-cp", file("lib/examples.jar").toString(), main));
        all.addAll(arguments);
        return p2pcomm("launch", ranks, all);
    }

    private List<String> java(List<String> options, String listOfJars, String main, List<String> arguments)
            throws IOException {
        String classPath = Files.readAllLines(file("lib/" + listOfJars)).stream()
                .map(jar -> file("lib/" + jar).toString())
                .collect(Collectors.joining(File.pathSeparator));
        List<String> command = new ArrayList<>(
                List.of(file("runtime/bin/java").toString(), "--enable-native-access=ALL-UNNAMED", "-XX:-UsePerfData"));
        command.addAll(options);
        command.addAll(List.of("-cp", classPath, main));
        command.addAll(arguments);
        return command;
    }
}
