package io.p2pcomm.internal.kit.run;

import java.io.IOException;
import java.time.Duration;
import java.util.List;

/**
 * One step of the kit. Its parts run in order, and each passes, fails or is skipped by itself.
 *
 * @param name what the command line calls it
 * @param deadline for all of its parts; one process may take half of it, so that a hang leaves time for the others
 */
public record KitStep(String name, String title, Duration deadline, List<Part> parts) {
    /**
     * A piece of a step, which the command line calls STEP/NAME.
     *
     * @param isSummary whether it only works on what earlier parts found, and so runs even after the deadline
     */
    public record Part(String name, Body body, boolean isSummary) {
        public Part(String name, Body body) {
            this(name, body, false);
        }
    }

    /** What a part does. It passes by returning, is skipped by a {@link PartSkipped}, and fails by anything else. */
    @FunctionalInterface
    public interface Body {
        void run(Rig rig) throws IOException, InterruptedException;
    }
}
