package io.p2pcomm.internal.cli.launch;

import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.jar.Attributes;
import java.util.jar.JarFile;
import java.util.jar.Manifest;
import java.util.regex.Pattern;

/**
 * What a rank runs.
 *
 * @param jvmOptions what the program itself asks of the JVM
 * @param classPath the program's own, to which the launcher adds what is missing
 * @param main a class name or a source file
 */
public record UserProgram(List<String> jvmOptions, List<String> classPath, String main, List<String> arguments) {
    private static final Pattern CLASS_NAME =
            Pattern.compile("\\p{javaJavaIdentifierStart}[\\p{javaJavaIdentifierPart}.]*");

    /** Understands PROGRAM as a user typed it: a source file, a jar or a class name. */
    public static UserProgram of(String name, String classPath, List<String> arguments) {
        List<String> entries = classPath.isEmpty() ? List.of() : List.of(classPath.split(File.pathSeparator, -1));
        if (name.endsWith(".jar")) {
            return ofJar(existing(name), entries, arguments);
        }
        if (name.endsWith(".java")) {
            return new UserProgram(List.of(), entries, existing(name).toString(), arguments);
        }
        if (!CLASS_NAME.matcher(name).matches() || name.endsWith(".class") || Files.isRegularFile(Path.of(name))) {
            throw new IllegalArgumentException(name + " is not a .java file, a .jar or the name of a class");
        }
        if (entries.isEmpty()) {
            throw new IllegalArgumentException("say with -cp, before the name, where the class " + name + " is");
        }
        return new UserProgram(List.of(), entries, name, arguments);
    }

    /** Returns an absolute path, which the java command cannot take for an option or an argument file. */
    private static Path existing(String name) {
        Path file = Path.of(name);
        if (!Files.isRegularFile(file)) {
            throw new IllegalArgumentException("there is no file " + name);
        }
        return file.toAbsolutePath();
    }

    /** {@code java -jar} would ignore the library's class path, so the manifest is acted on here. */
    private static UserProgram ofJar(Path jar, List<String> classPath, List<String> arguments) {
        Attributes manifest = mainAttributes(jar);
        String main = manifest.getValue(Attributes.Name.MAIN_CLASS);
        if (main == null) {
            throw new IllegalArgumentException(
                    jar + " names no Main-Class; give it with -cp, followed by a class name");
        }
        List<String> options = new ArrayList<>();
        options.addAll(toUnnamedModule(manifest, "Add-Opens", "--add-opens"));
        options.addAll(toUnnamedModule(manifest, "Add-Exports", "--add-exports"));
        List<String> entries = new ArrayList<>(List.of(jar.toString()));
        entries.addAll(classPath);
        return new UserProgram(options, entries, main.strip(), arguments);
    }

    private static Attributes mainAttributes(Path jar) {
        try (JarFile file = new JarFile(jar.toFile(), false)) {
            Manifest manifest = file.getManifest();
            return manifest == null ? new Attributes() : manifest.getMainAttributes();
        } catch (IOException e) {
            throw new IllegalArgumentException("cannot read " + jar + " as a jar: " + e.getMessage(), e);
        }
    }

    private static List<String> toUnnamedModule(Attributes manifest, String attribute, String option) {
        String packages = manifest.getValue(attribute);
        return packages == null || packages.isBlank()
                ? List.of()
                : Pattern.compile("\\s+")
                        .splitAsStream(packages.strip())
                        .map(name -> option + "=" + name + "=ALL-UNNAMED")
                        .toList();
    }
}
