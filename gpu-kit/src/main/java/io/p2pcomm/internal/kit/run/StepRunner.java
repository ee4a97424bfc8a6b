package io.p2pcomm.internal.kit.run;

import io.p2pcomm.internal.kit.report.Finding;
import io.p2pcomm.internal.kit.report.KitReport;
import io.p2pcomm.internal.kit.report.ReportSection;
import java.io.IOException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.function.Consumer;

/** Runs steps one after the other, whatever becomes of each, and saves the report around every part. */
public final class StepRunner {
    private static final String PARTS = "Part";

    private final RunFolder folder;
    private final KitReport report;
    private final Consumer<String> progress;
    private final List<String> failed = new ArrayList<>();
    private int passed;
    private int skipped;

    public StepRunner(RunFolder folder, KitReport report, Consumer<String> progress) {
        this.folder = folder;
        this.report = report;
        this.progress = progress;
    }

    /** Returns whether no part failed. */
    public boolean run(List<KitStep> steps) throws IOException, InterruptedException {
        long start = System.nanoTime();
        Duration spare = Duration.ZERO;
        for (KitStep step : steps) {
            spare = run(step, step.deadline().plus(spare));
        }
        String status = "Finished in " + since(start).toSeconds() + " s. " + tally();
        report.status(status);
        report.save();
        progress.accept(status);
        return failed.isEmpty();
    }

    /** Returns the time that is left over, which the next step may use. */
    private Duration run(KitStep step, Duration allowed) throws IOException, InterruptedException {
        ReportSection section = report.addSection(step.title());
        long stepStart = System.nanoTime();
        for (KitStep.Part part : step.parts()) {
            String name = step.name() + "/" + part.name();
            section.put(PARTS, name, "Outcome", "started");
            report.status("Unfinished: " + name + " was running when this was written. " + tally());
            report.save();

            Duration left = allowed.minus(since(stepStart));
            Duration limit = Collections.min(List.of(left, step.deadline().dividedBy(2)));
            long partStart = System.nanoTime();
            String outcome = attempt(name, limit, part, section);
            String seconds = Finding.rounded(Math.round(since(partStart).toMillis() / 100.0) / 10.0);
            section.put(PARTS, name, "Outcome", outcome);
            section.put(PARTS, name, "Seconds", seconds);
            progress.accept(name + ": " + outcome + " (" + seconds + " s)");
        }
        return Collections.max(List.of(Duration.ZERO, allowed.minus(since(stepStart))));
    }

    private String attempt(String name, Duration limit, KitStep.Part part, ReportSection section)
            throws InterruptedException {
        try {
            if (!limit.isPositive() && !part.isSummary()) {
                throw new PartFailed("not started, as the step's deadline had passed");
            }
            part.body().run(new Rig(folder, section, name, limit));
            passed++;
            return "passed";
        } catch (PartSkipped e) {
            skipped++;
            return "skipped: " + e.getMessage();
        } catch (IOException | RuntimeException e) {
            failed.add(name);
            return "FAILED: " + (e instanceof PartFailed ? e.getMessage() : e);
        }
    }

    private String tally() {
        return "Parts: " + passed + " passed, " + skipped + " skipped, "
                + (failed.isEmpty() ? "none failed." : failed.size() + " FAILED (" + String.join(", ", failed) + ").");
    }

    private static Duration since(long startNanos) {
        return Duration.ofNanos(System.nanoTime() - startNanos);
    }
}
