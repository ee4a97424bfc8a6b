package io.p2pcomm.djl;

import ai.djl.engine.Engine;
import ai.djl.training.GradientCollector;
import ai.djl.util.RandomUtils;
import java.util.SplittableRandom;
import java.util.function.Consumer;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * A process has one random generator and one gradient collector, so ranks that are threads of it take turns with them. No
 * collective may be called during a turn.
 */
final class EngineTurn {
    private static final Object TURN = new Object();

    private EngineTurn() {}

    /**
     * Does some work with random draws that depend on the step and the keys alone. The program's own draws afterwards depend only on its own
     * seed, so that ranks which were seeded alike still split their data alike.
     */
    static <T extends @Nullable Object> T seeded(Replica replica, Supplier<T> work, long... keys) {
        long seed = new SplittableRandom(replica.progress.steps).nextLong();
        for (long key : keys) {
            seed = new SplittableRandom(seed ^ key).nextLong();
        }
        Engine engine = replica.trainer.getManager().getEngine();
        synchronized (TURN) {
            // Without the step, seeds that each follow from the last would soon go round in a cycle.
            int programSeed = RandomUtils.RANDOM.nextInt() + (int) replica.progress.steps;
            engine.setRandomSeed((int) seed);
            try {
                return work.get();
            } finally {
                engine.setRandomSeed(programSeed);
            }
        }
    }

    static void collecting(Replica replica, Consumer<GradientCollector> work) {
        synchronized (TURN) {
            try (GradientCollector collector = replica.trainer.newGradientCollector()) {
                replica.tensorMemory.keepDuring(() -> work.accept(collector));
            }
        }
    }
}
