package io.p2pcomm.internal.kit;

import io.p2pcomm.internal.kit.report.KitReport;
import io.p2pcomm.internal.kit.run.KitHome;
import io.p2pcomm.internal.kit.run.KitStep;
import io.p2pcomm.internal.kit.run.RunFolder;
import io.p2pcomm.internal.kit.run.StepChoice;
import io.p2pcomm.internal.kit.run.StepRunner;
import io.p2pcomm.internal.kit.step.CheckStep;
import io.p2pcomm.internal.kit.step.DriverStep;
import io.p2pcomm.internal.kit.step.HostStep;
import io.p2pcomm.internal.kit.step.MachineStep;
import io.p2pcomm.internal.kit.step.SpeedStep;
import io.p2pcomm.internal.kit.step.Testbed;
import java.io.IOException;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;
import java.util.stream.Collectors;

/** The kit's {@code ./run}. */
public final class GpuKit {
    private static final int FAILED = 1;
    private static final int USAGE = 2;
    private static final Duration TIME_TO_PACK_UP = Duration.ofSeconds(10);

    private GpuKit() {}

    /** The deadlines, with that of {@link Testbed#examine}, have to add up to less than 9 minutes. */
    static List<KitStep> steps(Testbed bed) throws IOException {
        return List.of(
                new KitStep("machine", "The machine", Duration.ofSeconds(35), MachineStep.parts(bed)),
                new KitStep("check", "Allgather and the tests", Duration.ofSeconds(200), CheckStep.parts(bed)),
                new KitStep("driver", "What the design assumes", Duration.ofSeconds(40), DriverStep.parts(bed)),
                new KitStep("speed", "Collectives on the GPU", Duration.ofSeconds(160), SpeedStep.parts(bed)),
                new KitStep("host", "Collectives on the host", Duration.ofSeconds(70), HostStep.parts(bed)));
    }

    public static void main(String[] arguments) {
        CountDownLatch packedUp = new CountDownLatch(1);
        packUpOnSignal(Thread.currentThread(), packedUp);
        int status = FAILED;
        try {
            status = run(new ArrayList<>(List.of(arguments)));
        } catch (IOException e) {
            System.err.println("run: " + e);
        } catch (InterruptedException e) {
            System.err.println("run: stopped; the report and the logs hold what was done");
            // The JVM is already exiting, with the signal's status.
            return;
        } finally {
            packedUp.countDown();
        }
        System.exit(status);
    }

    private static int run(List<String> words) throws IOException, InterruptedException {
        boolean quick = words.removeIf("--quick"::equals);
        Testbed bed = new Testbed(new KitHome(Path.of(System.getProperty("p2pcomm.kit"))), quick);
        List<KitStep> steps = steps(bed);
        if (words.contains("--help") || words.contains("-h")) {
            System.out.print(usage(steps));
            return 0;
        }
        try {
            if (words.isEmpty()
                    || words.getFirst().isEmpty()
                    || words.getFirst().startsWith("-")) {
                throw new IllegalArgumentException("name a folder for the report, with no option but --quick");
            }
            steps = StepChoice.of(steps, words.subList(1, words.size()));
        } catch (IllegalArgumentException e) {
            System.err.print("run: " + e.getMessage() + "\n" + usage(steps));
            return USAGE;
        }
        try (RunFolder folder = new RunFolder(Path.of(words.getFirst()))) {
            KitReport report = new KitReport(folder.report());
            report.save();
            String headline = bed.examine(folder, report);
            report.headline(headline);
            System.out.println(headline);
            boolean passed = new StepRunner(folder, report, System.out::println).run(steps);
            System.out.println(folder.report());
            return passed ? 0 : FAILED;
        }
    }

    private static String usage(List<KitStep> steps) {
        StringBuilder text = new StringBuilder("""
                Usage: ./run [--quick] DIR [STEP | STEP/PART ...]
                Checks and times P2PComm on this machine's GPUs, and writes DIR/report.md and DIR/logs.zip.
                --quick keeps to small sizes. The steps and their parts:
                """);
        for (KitStep step : steps) {
            String parts = step.parts().stream().map(KitStep.Part::name).collect(Collectors.joining(" "));
            text.append("  %d %-8s %s\n".formatted(steps.indexOf(step) + 1, step.name(), parts));
        }
        return text.toString();
    }

    /** On Ctrl-C or SIGTERM, the interrupted main thread kills the running part's processes and packs the logs. */
    private static void packUpOnSignal(Thread main, CountDownLatch packedUp) {
        Runtime.getRuntime().addShutdownHook(new Thread(() -> {
            main.interrupt();
            try {
                var _ = packedUp.await(TIME_TO_PACK_UP.toSeconds(), TimeUnit.SECONDS);
            } catch (InterruptedException e) {
                Thread.currentThread().interrupt();
            }
        }));
    }
}
