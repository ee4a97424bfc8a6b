package io.p2pcomm.internal.cli.launch;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertNotEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.jar.Attributes;
import java.util.jar.JarEntry;
import java.util.jar.JarFile;
import java.util.jar.JarOutputStream;
import java.util.jar.Manifest;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** The order of a program's jars and the launcher's, which here are those of the tests. */
class RankCommandTest {
    private static final String NETTY_CLASS = "io/netty/util/Version.class";
    private static final String PROVIDER = "META-INF/services/org.slf4j.spi.SLF4JServiceProvider";

    @TempDir
    Path folder;

    private Path jar(String name, String manifestsClassPath, String... entries) throws IOException {
        Manifest manifest = new Manifest();
        manifest.getMainAttributes().put(Attributes.Name.MANIFEST_VERSION, "1.0");
        manifest.getMainAttributes().put(Attributes.Name.CLASS_PATH, manifestsClassPath);
        Path jar = folder.resolve(name);
        Files.createDirectories(jar.getParent());
        try (JarOutputStream out = new JarOutputStream(Files.newOutputStream(jar), manifest)) {
            for (String entry : entries) {
                out.putNextEntry(new JarEntry(entry));
                out.write(1);
            }
        }
        return jar;
    }

    private static List<String> classPathWith(Object entry) {
        UserProgram program = UserProgram.of("Main", entry.toString(), List.of());
        List<String> command = new RankCommand(List.of(), program, Map.of()).command(0, List.of(), 1);
        return List.of(command.get(command.indexOf("-cp") + 1).split(File.pathSeparator, -1));
    }

    private static String anyOf(List<String> classPath, String name) {
        return classPath.stream()
                .filter(entry -> entry.contains(name))
                .findFirst()
                .orElse("");
    }

    @ParameterizedTest
    @ValueSource(strings = {"lib/own netty.jar", "lib/*", "app.jar", "classes"})
    void aClassOfItsOwnComesFirstHoweverTheProgramBringsIt(String entry) throws IOException {
        jar("lib/own netty.jar", "../app.jar", NETTY_CLASS);
        jar("app.jar", "missing.jar lib/own%20netty.jar");
        Files.createDirectories(folder.resolve("classes/" + NETTY_CLASS).getParent());
        Files.createFile(folder.resolve("classes/" + NETTY_CLASS));

        List<String> classPath = classPathWith(folder.resolve(entry));

        assertEquals(folder.resolve(entry).toString(), classPath.getFirst());
        assertFalse(anyOf(classPath, "netty-transport").isEmpty());
        assertFalse(anyOf(classPath, "logback-classic").isEmpty());
    }

    @Test
    void theOrderThatTheCacheNeedsIsKeptWhereItMakesNoDifference() throws IOException {
        Path unrelated = jar("app.jar", "", "org/example/Main.class", "module-info.class");
        List<String> classPath = classPathWith(unrelated);
        assertNotEquals(unrelated.toString(), classPath.getFirst());
        assertTrue(classPath.contains(unrelated.toString()));

        Path sameNetty = Files.copy(Path.of(anyOf(classPath, "netty-common")), folder.resolve("same.jar"));
        assertEquals(classPath.getFirst(), classPathWith(sameNetty).getFirst());
    }

    @Test
    void anotherVersionOfAPartOfNettyIsNotMixedWithOurs() throws IOException {
        String ours = anyOf(classPathWith(jar("app.jar", "")), "netty-buffer");
        try (JarFile file = new JarFile(ours)) {
            String[] older = file.stream()
                    .map(JarEntry::getName)
                    .filter(name -> name.endsWith(".class") && !name.contains("Adaptive"))
                    .toArray(String[]::new);
            List<String> classPath = classPathWith(jar("older.jar", "", older));
            assertFalse(classPath.contains(ours));
            assertFalse(anyOf(classPath, "netty-common").isEmpty());
        }
    }

    @Test
    void aProgramWithItsOwnLoggingGetsNoSecondBackEnd() throws IOException {
        assertEquals("", anyOf(classPathWith(jar("simple.jar", "", PROVIDER)), "logback-"));
    }
}
