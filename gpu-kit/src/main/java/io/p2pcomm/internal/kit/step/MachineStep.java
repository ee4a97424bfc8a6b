package io.p2pcomm.internal.kit.step;

import io.p2pcomm.CommException;
import io.p2pcomm.internal.api.Internals;
import io.p2pcomm.internal.cli.bench.RdmaCards;
import io.p2pcomm.internal.kit.program.SandboxProbe;
import io.p2pcomm.internal.kit.run.KitStep.Part;
import io.p2pcomm.internal.kit.run.PartFailed;
import io.p2pcomm.internal.kit.run.PartSkipped;
import io.p2pcomm.internal.kit.run.Rig;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Instant;
import java.time.temporal.ChronoUnit;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/** Describes the machine, and has {@code doctor} try each of its paths. */
public final class MachineStep {
    private MachineStep() {}

    public static List<Part> parts(Testbed bed) {
        return List.of(
                new Part("system", rig -> describeSystem(bed, rig)),
                new Part("gpus", rig -> describeGpus(bed, rig)),
                new Part("fabrics", MachineStep::describeFabrics),
                new Part("sandbox", rig -> rig.run(bed.home().launch(2, SandboxProbe.class.getName(), List.of()))),
                new Part(
                        "doctor",
                        rig -> rig.section()
                                .quote("p2pcomm doctor:", rig.run(bed.home().p2pcomm("doctor", 2, List.of())))));
    }

    private static void describeSystem(Testbed bed, Rig rig) throws IOException {
        Map<String, String> facts = new LinkedHashMap<>();
        facts.put("Date", Instant.now().truncatedTo(ChronoUnit.SECONDS).toString());
        facts.put("Kit", Files.readString(bed.home().file("VERSION")).strip());
        facts.put("Processor", field("/proc/cpuinfo", "model name"));
        facts.put("Cores", Integer.toString(bed.cores()));
        facts.put("Memory", field("/proc/meminfo", "MemTotal"));
        facts.put("Kernel", System.getProperty("os.name") + " " + System.getProperty("os.version"));
        facts.put("Java", Runtime.version().toString());
        facts.forEach((name, value) -> rig.section().put("System", name, "Value", value));
    }

    private static String field(String file, String name) throws IOException {
        return Files.readAllLines(Path.of(file)).stream()
                .filter(line -> line.startsWith(name))
                .map(line -> line.substring(line.indexOf(':') + 1).strip())
                .findFirst()
                .orElse("unknown");
    }

    /** {@code doctor} then tries what is found here. */
    private static void describeFabrics(Rig rig) throws IOException {
        List<String> cards = RdmaCards.describe();
        rig.section().put("Fabrics", "RDMA cards", "Value", cards.isEmpty() ? "none" : String.join("; ", cards));
        String provider;
        try {
            provider = Internals.findFabric("auto");
        } catch (CommException e) {
            provider = "none: " + e.getMessage();
        }
        rig.section().put("Fabrics", "libfabric's RDMA provider", "Value", provider);
        String limit = Files.readAllLines(Path.of("/proc/self/limits")).stream()
                .filter(line -> line.startsWith("Max locked memory"))
                .map(line -> line.split(" +", -1)[3])
                .findFirst()
                .orElse("unknown");
        rig.section().put("Fabrics", "Bytes that may be locked", "Value", limit);
    }

    /** CUDA itself tells neither the driver's release nor how the GPUs are wired. */
    private static void describeGpus(Testbed bed, Rig rig) throws IOException, InterruptedException {
        bed.requireGpu();
        String smi = Rig.find("nvidia-smi").orElseThrow(() -> new PartSkipped("there is no nvidia-smi on the PATH"));
        String query = "--query-gpu=index,name,driver_version,compute_mode,pcie.link.gen.max,pcie.link.width.current";
        try {
            rig.section().quote("nvidia-smi:", rig.run(List.of(smi, query, "--format=csv")));
            if (bed.gpus() > 1) {
                rig.section().quote("nvidia-smi topo -m:", rig.run(List.of(smi, "topo", "-m")));
            }
        } catch (PartFailed e) {
            throw new PartSkipped("nvidia-smi does not work here: " + e.getMessage());
        }
    }
}
