package io.p2pcomm.internal.kit.step;

import io.p2pcomm.internal.kit.program.CollectiveTimes;
import io.p2pcomm.internal.kit.program.SelectionCheck;
import io.p2pcomm.internal.kit.program.TimedPath;
import io.p2pcomm.internal.kit.run.KitStep.Part;
import io.p2pcomm.internal.kit.run.PartSkipped;
import io.p2pcomm.internal.kit.run.Rig;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;

/** Uses the many cores that GPU machines have to time host collectives, and to check the choice of algorithms. */
public final class HostStep {
    private static final int CORES_NEEDED = 8;
    private static final List<Long> SIZES = List.of(8L, 1L << 10, 64L << 10, 1L << 20, 16L << 20);
    private static final List<Long> SELECTION_SIZES = List.of(8L, 1L << 10, 8L << 10, 64L << 10, 512L << 10, 4L << 20);
    private static final List<Long> QUICK_SIZES = List.of(8L, 64L << 10);

    private HostStep() {}

    public static List<Part> parts(Testbed bed) {
        List<Part> parts = new ArrayList<>();
        // Two ranks fit any machine, so a quick run exercises these programs everywhere.
        for (int ranks : bed.isQuick() ? List.of(2) : List.of(4, 8)) {
            for (TimedPath path : List.of(TimedPath.HOST_ALLOCATED, TimedPath.HOST_PLAIN)) {
                parts.add(new Part(
                        path.partName() + "-" + ranks,
                        rig -> time(bed, rig, ranks, CollectiveTimes.class, path.name(), SIZES)));
            }
            parts.add(new Part(
                    "selection-" + ranks, rig -> time(bed, rig, ranks, SelectionCheck.class, "AUTO", SELECTION_SIZES)));
        }
        return parts;
    }

    private static void time(Testbed bed, Rig rig, int ranks, Class<?> program, String subject, List<Long> sizes)
            throws IOException, InterruptedException {
        PartSkipped.unless(
                bed.isQuick() || bed.cores() >= CORES_NEEDED,
                "needs " + CORES_NEEDED + " cores, and this machine has " + bed.cores());
        bed.time(rig, ranks, program, SpeedStep.arguments(subject, bed.isQuick() ? QUICK_SIZES : sizes));
    }
}
