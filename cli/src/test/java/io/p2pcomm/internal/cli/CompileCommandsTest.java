package io.p2pcomm.internal.cli;

import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import org.junit.jupiter.api.Test;

/** The JVM ignores a command for a method that does not exist, so a renaming would otherwise only show as lost speed. */
class CompileCommandsTest {
    @Test
    void everyMethodThatIsKeptFromInliningExists() throws IOException, ClassNotFoundException {
        List<String> methods = Files.readAllLines(Path.of("src/main/jit/compile-commands")).stream()
                .filter(line -> line.startsWith("dontinline "))
                .map(line -> line.substring("dontinline ".length()))
                .toList();
        assertFalse(methods.isEmpty());
        for (String method : methods) {
            String[] parts = method.split("::", -1);
            assertTrue(
                    Arrays.stream(Class.forName(parts[0]).getDeclaredMethods())
                            .anyMatch(each -> each.getName().equals(parts[1])),
                    method);
        }
    }
}
