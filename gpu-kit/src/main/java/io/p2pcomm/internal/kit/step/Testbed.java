package io.p2pcomm.internal.kit.step;

import io.p2pcomm.internal.kit.program.DriverFacts;
import io.p2pcomm.internal.kit.program.Pace;
import io.p2pcomm.internal.kit.report.KitReport;
import io.p2pcomm.internal.kit.run.KitHome;
import io.p2pcomm.internal.kit.run.PartFailed;
import io.p2pcomm.internal.kit.run.PartSkipped;
import io.p2pcomm.internal.kit.run.Rig;
import io.p2pcomm.internal.kit.run.RunFolder;
import java.io.IOException;
import java.io.StringReader;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Properties;

/** The machine and the manner of this run, as the steps need to know them. */
public final class Testbed {
    public static final Duration DRIVER_DEADLINE = Duration.ofSeconds(25);

    private final KitHome home;
    private final boolean quick;

    /** What {@link DriverFacts} printed. */
    private final Properties facts = new Properties();

    private String driverFailure = "";

    public Testbed(KitHome home, boolean quick) {
        this.home = home;
        this.quick = quick;
    }

    /** Asks the driver what it has, before any part runs. Returns the report's first line. */
    public String examine(RunFolder folder, KitReport report) throws IOException, InterruptedException {
        Rig rig = new Rig(folder, report.addSection("The driver"), "driver-facts", DRIVER_DEADLINE);
        try {
            for (String line : rig.run(home.program(DriverFacts.class, List.of()))) {
                if (line.startsWith(DriverFacts.PREFIX)) {
                    facts.load(new StringReader(line.substring(DriverFacts.PREFIX.length())));
                }
            }
        } catch (PartFailed e) {
            driverFailure = "the CUDA driver did not start: " + e.getMessage();
        }
        String hardware;
        if (standIn().isPresent()) {
            hardware = "run on the stand-in driver, not on a GPU; its timings say nothing about one";
        } else if (gpus() == 0) {
            hardware = "run with no GPU (" + whyNoGpu() + ")";
        } else {
            hardware = "run on " + gpus() + " × " + facts.getProperty(DriverFacts.NAME);
        }
        return hardware + (quick ? "; --quick, so at small sizes and hardly warm" : "");
    }

    KitHome home() {
        return home;
    }

    boolean isQuick() {
        return quick;
    }

    int cores() {
        return Runtime.getRuntime().availableProcessors();
    }

    int gpus() {
        return Integer.parseInt(facts.getProperty(DriverFacts.GPUS, "0"));
    }

    /** Returns the free memory of the fullest GPU, in bytes. */
    long freeDeviceBytes() {
        return Long.parseLong(facts.getProperty(DriverFacts.FREE_BYTES, "0"));
    }

    /** Whether the first two GPUs can reach each other's memory. */
    boolean hasPeerAccess() {
        return Boolean.parseBoolean(facts.getProperty(DriverFacts.PEER_ACCESS));
    }

    /** Returns the folder of the stand-in, if that is the driver which the loader finds. */
    Optional<String> standIn() {
        return Optional.ofNullable(facts.getProperty(DriverFacts.STAND_IN));
    }

    /** Skips a part if there is no GPU, and fails it if there is a driver that does not work. */
    void requireGpu() {
        if (!driverFailure.isEmpty()) {
            throw new PartFailed(driverFailure);
        }
        PartSkipped.unless(gpus() > 0, whyNoGpu());
    }

    private String whyNoGpu() {
        return facts.getProperty(DriverFacts.WHY_NONE, driverFailure);
    }

    /** Returns the variables for a program that measures at the kit's {@link Pace}. */
    Map<String, String> timingVariables() {
        return quick ? Map.of(Pace.QUICK_VARIABLE, "1") : Map.of();
    }

    /** Runs a measuring program in one process. */
    void time(Rig rig, Class<?> main, List<String> arguments) throws IOException, InterruptedException {
        rig.run(home.program(main, arguments), timingVariables());
    }

    /** Runs a measuring program on so many ranks. */
    void time(Rig rig, int ranks, Class<?> main, List<String> arguments) throws IOException, InterruptedException {
        rig.run(home.launch(ranks, main.getName(), arguments), timingVariables());
    }
}
