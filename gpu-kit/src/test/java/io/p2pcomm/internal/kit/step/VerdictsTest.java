package io.p2pcomm.internal.kit.step;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.p2pcomm.internal.kit.program.CollectiveTimes;
import io.p2pcomm.internal.kit.program.ReferenceCopies;
import io.p2pcomm.internal.kit.program.TimedPath;
import io.p2pcomm.internal.kit.report.KitReport;
import io.p2pcomm.internal.kit.report.ReportSection;
import io.p2pcomm.internal.kit.run.PartFailed;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class VerdictsTest {
    private static final String FIRST = "rank 0 of 2 on cuda:0: [0.0, 0.5, 1.0, 1.5]";

    @Test
    void theAllgatherHasToBeRightOnEveryRankAndOnEnoughGpus() {
        String second = "rank 1 of 2 on cuda:0: [0.0, 0.5, 1.0, 1.5]";
        CheckStep.checkAllgather(List.of("a log line", second, FIRST), 2, 1);
        CheckStep.checkAllgather(List.of(FIRST, second.replace("cuda:0", "cuda:1")), 2, 2);

        assertThrows(PartFailed.class, () -> CheckStep.checkAllgather(List.of(FIRST, second), 2, 2));
        for (String wrong : List.of("", second.replace("cuda:0", "cpu"), second.replace("0.5", "0.0"))) {
            assertThrows(PartFailed.class, () -> CheckStep.checkAllgather(List.of(FIRST, wrong), 2, 1));
        }
    }

    @Test
    void theKernelsAreTestedFirstAndAnUnlistedClassLast() {
        assertEquals(
                List.of("z.KernelsTest", "a.ProcessesTest", "b.AddedTest", "a.HardshipsTest"),
                CheckStep.inOrder(List.of("a.HardshipsTest", "a.ProcessesTest", "b.AddedTest", "z.KernelsTest")));
    }

    @Test
    void anAimIsMetMissedOrNotMeasured(@TempDir Path folder) throws IOException {
        Path file = folder.resolve("report.md");
        KitReport report = new KitReport(file);
        ReportSection section = report.addSection("Speed");
        String table = CollectiveTimes.table("allgather", 2);
        section.put(table, TimedPath.IPC.title(), "64 MiB", "120");
        section.put(table, ReferenceCopies.ON_DEVICE, "64 MiB", "100");
        section.put(table, TimedPath.STAGED.title(), "64 MiB", "130");
        section.put(table, ReferenceCopies.PINNED, "64 MiB", "100");

        new Aims(section, List.of(64L << 20)).judge(List.of(2));
        report.save();

        String text = Files.readString(file);
        assertTrue(text.contains("one process, 2 ranks, 64 MiB | 1.20 | 1.25 | met |"), text);
        assertTrue(text.contains("pinned link, 2 ranks, 64 MiB | 1.30 | 1.25 | missed |"), text);
        assertTrue(text.contains("Gloo, 2 ranks, 64 MiB |  | 0.2 | not measured |"), text);
    }
}
