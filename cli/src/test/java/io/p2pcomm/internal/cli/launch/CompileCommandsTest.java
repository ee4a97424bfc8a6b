package io.p2pcomm.internal.cli.launch;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

/** The JVM ignores a command for a method that does not exist, so a renaming would otherwise only show as lost speed. */
class CompileCommandsTest {
    @Test
    void everyClassAndMethodInTheFileExists() throws IOException {
        List<String> patterns = Files.readAllLines(Path.of("src/main/jit/compile-commands")).stream()
                .filter(line -> !line.isBlank() && !line.startsWith("#") && !line.equals("quiet"))
                .map(line -> line.split(" ", -1)[1])
                .toList();
        assertFalse(patterns.isEmpty());
        assertEquals(List.of(), missing(patterns.stream()));
    }

    @Test
    void allCodeThatRanksWaitToHaveCompiledExists() {
        assertEquals(List.of(), missing(RankCommand.HOT_CODE.stream().map(classes -> classes + "::*")));
    }

    @Test
    void aLostPackageClassOrMethodIsNoticed() {
        List<String> lost = List.of("io.p2pcomm.lost.*::*", "io.p2pcomm.Lost::*", "io.p2pcomm.P2PComm::lost");
        assertEquals(lost, missing(lost.stream()));
    }

    private static List<String> missing(Stream<String> patterns) {
        return patterns.filter(pattern -> !exists(pattern)).toList();
    }

    private static boolean exists(String pattern) {
        String[] parts = pattern.split("::", -1);
        if (parts[0].endsWith(".*")) {
            String prefix = parts[0].substring(0, parts[0].length() - 1);
            return ClassLoader.getSystemResource(prefix.replace('.', '/')) != null
                    || ModuleLayer.boot().modules().stream()
                            .flatMap(module -> module.getPackages().stream())
                            .anyMatch(name -> (name + ".").startsWith(prefix));
        }
        try {
            Class<?> type = Class.forName(parts[0], false, ClassLoader.getSystemClassLoader());
            return parts[1].equals("*")
                    || Arrays.stream(type.getDeclaredMethods())
                            .anyMatch(method -> method.getName().equals(parts[1]));
        } catch (ClassNotFoundException e) {
            return false;
        }
    }
}
