package io.p2pcomm.internal.kit.run;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertLinesMatch;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.p2pcomm.internal.kit.report.KitReport;
import io.p2pcomm.internal.kit.run.KitStep.Part;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.TimeUnit;
import java.util.zip.ZipEntry;
import java.util.zip.ZipFile;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class StepRunnerTest {
    @TempDir
    Path folder;

    private final List<String> progress = new ArrayList<>();

    @Test
    void aFailureStopsNothingAndASkipIsNoFailure() throws Exception {
        Part skipped = new Part("skips", _ -> PartSkipped.unless(false, "needs two GPUs"));
        Part broken = new Part("breaks", _ -> {
            throw new PartFailed("a | b");
        });

        assertTrue(run(step("one", 60, skipped)));
        progress.clear();
        assertFalse(run(step("one", 60, broken, skipped), step("two", 60, new Part("works", _ -> {}))));

        assertLinesMatch(
                List.of(
                        "one/breaks: FAILED: a \\| b .*",
                        "one/skips: skipped: needs two GPUs .*",
                        "two/works: passed .*",
                        ".* 1 passed, 1 skipped, 1 FAILED \\(one/breaks\\)."),
                progress);
        assertTrue(report().contains("| one/breaks | FAILED: a \\| b |"), report());
    }

    @Test
    void aStepMayUseTheTimeThatEarlierOnesLeft() throws Exception {
        Part quick = new Part("quick", _ -> {});
        KitStep hurried = new KitStep("two", "two", Duration.ofNanos(2), List.of(quick));

        assertFalse(run(hurried));
        assertTrue(run(step("one", 60, quick), hurried));
    }

    @Test
    void theReportIsWrittenAsItGoes() throws Exception {
        List<String> seen = new ArrayList<>();
        run(step("one", 60, new Part("first", _ -> {}), new Part("second", _ -> seen.add(report()))));

        assertTrue(seen.getFirst().contains("| one/first | passed |"), seen.getFirst());
        assertTrue(seen.getFirst().contains("Unfinished: one/second was running"), seen.getFirst());
    }

    @Test
    @Tag("slow")
    void aHangIsKilledWithItsChildrenAndKeepsItsFigures() throws Exception {
        Path pid = folder.resolve("pid");
        String script = "printf 'kit\\tfigure\\tTimes\\trow\\tcolumn\\t42\\n'; sleep 100 & echo $! >\"$0\"; wait";
        Part hangs = new Part("hangs", rig -> rig.run(List.of("sh", "-c", script, pid.toString())));
        Part exits = new Part("exits", rig -> rig.run(List.of("sh", "-c", "echo last words; exit 3")));

        assertFalse(run(step("one", 4, hangs), step("two", 60, exits)));

        assertLinesMatch(
                List.of("one/hangs: FAILED: killed at its deadline.*", "two/exits: FAILED: exit status 3 .*", ".*"),
                progress);
        assertTrue(report().contains("| row | 42 |") && report().contains("    last words"), report());
        ProcessHandle.of(Long.parseLong(Files.readString(pid).strip()))
                .ifPresent(
                        child -> child.onExit().orTimeout(30, TimeUnit.SECONDS).join());
        try (ZipFile logs = new ZipFile(folder.resolve("logs.zip").toFile())) {
            assertEquals(
                    List.of("logs/one-hangs.log", "logs/two-exits.log"),
                    logs.stream().map(ZipEntry::getName).toList());
        }
    }

    @Test
    void stepsAreChosenByNameNumberOrPart() {
        Part a = new Part("a", _ -> {});
        Part b = new Part("b", _ -> {});
        List<KitStep> steps = List.of(step("one", 1, a, b), step("two", 1, a, b), step("three", 1, a));

        assertEquals(steps, StepChoice.of(steps, List.of()));
        assertEquals(List.of(steps.get(0), steps.get(2)), StepChoice.of(steps, List.of("three", "1")));
        assertEquals(List.of(step("two", 1, b)), StepChoice.of(steps, List.of("two/b")));
        assertEquals(
                "there is no step or part three/b",
                assertThrows(IllegalArgumentException.class, () -> StepChoice.of(steps, List.of("one", "three/b")))
                        .getMessage());
    }

    private static KitStep step(String name, int seconds, Part... parts) {
        return new KitStep(name, name, Duration.ofSeconds(seconds), List.of(parts));
    }

    private boolean run(KitStep... steps) throws IOException, InterruptedException {
        try (RunFolder run = new RunFolder(folder)) {
            return new StepRunner(run, new KitReport(run.report()), progress::add).run(List.of(steps));
        }
    }

    private String report() throws IOException {
        return Files.readString(folder.resolve("report.md"));
    }
}
