package io.p2pcomm.internal.kit;

import static org.junit.jupiter.api.Assertions.assertTrue;

import io.p2pcomm.internal.kit.run.KitHome;
import io.p2pcomm.internal.kit.run.KitStep;
import io.p2pcomm.internal.kit.step.Testbed;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.zip.ZipOutputStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class GpuKitTest {
    @Test
    void theDeadlinesLeaveTimeToPackUpWithinNineMinutes(@TempDir Path home) throws IOException {
        Path tests = Files.createDirectory(home.resolve("lib")).resolve("comm-cuda-tests.jar");
        new ZipOutputStream(Files.newOutputStream(tests)).close();

        Duration all = GpuKit.steps(new Testbed(new KitHome(home), false)).stream()
                .map(KitStep::deadline)
                .reduce(Testbed.DRIVER_DEADLINE, Duration::plus);

        assertTrue(all.toSeconds() <= 9 * 60 - 10, all.toString());
    }
}
