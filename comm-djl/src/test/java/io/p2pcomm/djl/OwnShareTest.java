package io.p2pcomm.djl;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;

import ai.djl.engine.Engine;
import ai.djl.ndarray.NDArray;
import ai.djl.nn.SequentialBlock;
import ai.djl.nn.norm.Dropout;
import ai.djl.training.dataset.Batch;
import ai.djl.util.RandomUtils;
import java.util.Arrays;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.IntFunction;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** What differs from one process: random draws, and batch normalisation. */
@Tag("engine")
class OwnShareTest {
    @Test
    void everyExampleGetsADropoutMaskOfItsOwn() {
        Set<String> masks = ConcurrentHashMap.newKeySet();
        IntFunction<Toy> toys = _ -> new Toy(
                model -> model.setBlock(new SequentialBlock()
                        .add(Net.linear(64))
                        .add(Dropout.builder().optRate(0.5f).build())
                        .addSingleton(kept -> note(kept, masks))
                        .add(Net.linear(Toy.CLASSES))),
                7,
                Toy.config(Toy.momentum()));
        Job.train(3, toys, (comm, toy) -> {
            try (DataParallel parallel = toy.builder(comm).accumulate(2).build()) {
                masks.clear();
                comm.barrier();
                parallel.trainEpoch(toy.data);
                parallel.trainEpoch(toy.data);
            }
        });
        assertEquals(2 * Toy.EXAMPLES, masks.size());
    }

    private static NDArray note(NDArray kept, Set<String> masks) {
        for (int row = 0; row < kept.size(0); row++) {
            masks.add(Arrays.toString(kept.get(row).eq(0).toBooleanArray()));
        }
        return kept;
    }

    /** So ranks that were seeded alike go on splitting their data alike, and others go on differing. */
    @Test
    void theProgramsOwnDrawsGoByItsOwnSeedAndNotByTheJobs() {
        long[] draws = new long[3];
        int[][] seeds = {{1, 1}, {1, 2}, {2, 1}};
        for (int i = 0; i < seeds.length; i++) {
            int[] programAndJob = seeds[i];
            Job.train(1, Net.NOISY, (comm, toy) -> {
                Engine.getInstance().setRandomSeed(programAndJob[0]);
                try (DataParallel parallel =
                        toy.builder(comm).seed(programAndJob[1]).build()) {
                    parallel.trainEpoch(toy.data);
                }
            });
            draws[i] = RandomUtils.RANDOM.nextLong();
        }
        assertEquals(draws[0], draws[1]);
        assertEquals(2, Arrays.stream(draws).distinct().count());
    }

    @ParameterizedTest
    @CsvSource({"2, 32, 67", "3, 11, 24", "3, 11, 27", "3, 4, 10", "3, 2, 6"})
    void batchNormalisationTrainsWhereverOneProcessDoes(int ranks, int batchSize, int examples) {
        Job.train(ranks, Net.NORMALISED, (comm, toy) -> {
            try (DataParallel parallel = toy.builder(comm).batchSize(batchSize).build()) {
                parallel.trainEpoch(toy.data(examples));
                assertEquals(Math.ceilDiv(examples, batchSize), parallel.steps());
            }
        });
    }

    @Test
    void theRunningMeanIsThatOfTheWholeBatch() {
        try (Toy plain = new Toy(Net.NORMALISED, 0)) {
            plain.trainAlone(Toy.range(0, 20), 20, Double.POSITIVE_INFINITY);
            float[] expected = runningMean(plain);
            Job.train(3, Net.NORMALISED, (comm, toy) -> {
                try (DataParallel parallel = toy.builder(comm).build()) {
                    if (comm.rank() > 0) {
                        try (Batch batch = toy.batch(comm.rank() == 1 ? Toy.range(0, 5) : Toy.range(5, 15))) {
                            parallel.backward(batch);
                        }
                    }
                    parallel.step();
                }
                assertArrayEquals(expected, runningMean(toy), 1e-6f);
            });
        }
    }

    private static float[] runningMean(Toy toy) {
        return toy.layer(1).getParameters().get("runningMean").getArray().toFloatArray();
    }
}
