package io.p2pcomm.internal.bootstrap.config;

import static io.p2pcomm.internal.bootstrap.Joiner.assertMentions;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;

import io.p2pcomm.CommException;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.PosixFilePermissions;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.Phaser;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledOnOs;
import org.junit.jupiter.api.condition.OS;
import org.junit.jupiter.api.io.TempDir;

@EnabledOnOs(
        value = {OS.LINUX, OS.MAC},
        disabledReason = "needs POSIX permissions")
class SecretsTest {
    @TempDir
    Path home;

    private String secret() {
        return Secrets.from(new Variables(Map.of("HOME", home.toString())));
    }

    @Test
    void ranksThatStartTogetherAgreeOnOnePrivateFile() throws Exception {
        Phaser start = new Phaser(16);
        Callable<String> rank = () -> {
            start.arriveAndAwaitAdvance();
            return secret();
        };
        Path file = home.resolve(".p2pcomm/secret");
        try (ExecutorService threads = Executors.newCachedThreadPool()) {
            for (Future<String> secret : threads.invokeAll(Collections.nCopies(16, rank))) {
                assertEquals(Files.readString(file).strip(), secret.get());
            }
        }
        assertEquals(64, secret().length());
        assertEquals("rw-------", PosixFilePermissions.toString(Files.getPosixFilePermissions(file)));
        assertArrayEquals(new String[] {"secret"}, file.getParent().toFile().list());
    }

    @Test
    void aFileThatIsEmptyOrOpenToOthersIsRefused() throws IOException {
        secret();
        Path file = Files.writeString(home.resolve(".p2pcomm/secret"), "\n");
        assertMentions(assertThrows(CommException.class, this::secret), file.toString(), "empty");
        Files.setPosixFilePermissions(file, PosixFilePermissions.fromString("rw-r--r--"));
        assertMentions(assertThrows(CommException.class, this::secret), "chmod 600");
    }

    @Test
    void onlyAReadOnlyMountMayLetOthersRead() {
        assertEquals(
                List.of(true, true, false, false),
                List.of(
                        Secrets.isMountedSecret("r--r-----", true, "ext4"),
                        Secrets.isMountedSecret("rw-r--r--", true, "tmpfs"),
                        Secrets.isMountedSecret("r--r--r--", true, "nfs"),
                        Secrets.isMountedSecret("r--r-----", false, "tmpfs")));
    }

    @Test
    void aHomeThatCannotBeWrittenAsksForTheVariable() throws IOException {
        Files.createFile(home.resolve(".p2pcomm"));
        assertMentions(assertThrows(CommException.class, this::secret), "P2PCOMM_SECRET");
    }
}
