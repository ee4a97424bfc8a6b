package io.p2pcomm.internal.kit.step;

import io.p2pcomm.internal.kit.program.BlockingCalls;
import io.p2pcomm.internal.kit.program.CallCosts;
import io.p2pcomm.internal.kit.program.CopyRates;
import io.p2pcomm.internal.kit.program.KernelRates;
import io.p2pcomm.internal.kit.program.PingPong;
import io.p2pcomm.internal.kit.run.KitStep.Part;
import java.util.List;

/** Measures the driver by itself, through JCuda: what a call costs, how fast copies go, and how soon a peer is woken. */
public final class DriverStep {
    private DriverStep() {}

    public static List<Part> parts(Testbed bed) {
        return List.of(
                alone(bed, "calls", CallCosts.class),
                alone(bed, "copies", CopyRates.class),
                alone(bed, "kernels", KernelRates.class),
                alone(bed, "blocking", BlockingCalls.class),
                pingPong(bed, "events"),
                pingPong(bed, "flags"));
    }

    private static Part alone(Testbed bed, String name, Class<?> program) {
        return new Part(name, rig -> {
            bed.requireGpu();
            bed.time(rig, program, List.of());
        });
    }

    private static Part pingPong(Testbed bed, String signal) {
        return new Part("ping-pong-" + signal, rig -> {
            bed.requireGpu();
            bed.time(rig, 2, PingPong.class, List.of(signal));
        });
    }
}
