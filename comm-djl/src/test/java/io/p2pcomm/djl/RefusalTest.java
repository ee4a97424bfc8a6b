package io.p2pcomm.djl;

import static io.p2pcomm.djl.Job.assertRefused;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;

import ai.djl.Device;
import ai.djl.Model;
import ai.djl.engine.Engine;
import ai.djl.ndarray.NDManager;
import ai.djl.ndarray.index.NDIndex;
import ai.djl.nn.Parameter;
import ai.djl.training.Trainer;
import ai.djl.training.tracker.Tracker;
import io.p2pcomm.MismatchException;
import io.p2pcomm.P2PComm;
import java.lang.reflect.Proxy;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.function.UnaryOperator;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** What would go wrong in silence is refused. Every rank runs the assertions, so each has to throw. */
@Tag("engine")
class RefusalTest {
    private static void run(int ranks, Net net, Job.Body body) {
        Job.run(ranks, rank -> new Toy(net, rank), body);
    }

    @Test
    void dataOfDifferentSizes() {
        run(3, Net.BRANCHING, (comm, toy) -> {
            for (boolean dropLast : new boolean[] {false, true}) {
                try (DataParallel parallel = (dropLast ? toy.builder(comm).dropLast() : toy.builder(comm)).build()) {
                    for (int size : new int[] {100, 1}) {
                        var data = comm.rank() == 2 ? toy.data(size) : toy.data;
                        String words = "101 examples, but rank 2 has a data set of " + size + " examples";
                        assertRefused(MismatchException.class, words, () -> parallel.trainEpoch(data));
                        assertRefused(MismatchException.class, words, () -> parallel.evaluate(data));
                    }
                    assertEquals(0, parallel.steps());
                }
            }
        });
    }

    @Test
    void differentSettings() {
        run(2, Net.BRANCHING, (comm, toy) -> {
            refusesOnRankOne(comm, toy, "the seed 5", builder -> builder.seed(5));
            refusesOnRankOne(comm, toy, "a batch size of 12", builder -> builder.batchSize(12));
            refusesOnRankOne(comm, toy, "dropLast on", DataParallel.Builder::dropLast);
            StepRule rule = StepRule.adamW(Toy.RATE);
            refusesOnRankOne(
                    comm, toy, "betas 0.8", builder -> builder.optimizer(StepRule.adamW(Toy.RATE, 0.8f, 0.9f, 1)));
            refusesOnRankOne(
                    comm,
                    toy,
                    "02Linear_bias (17) FLOAT32 with a weight decay of 0.0;",
                    builder ->
                            builder.optimizer(rule.withoutDecayOn((_, each) -> each.getType() == Parameter.Type.BIAS)));
        });
    }

    private static void refusesOnRankOne(
            P2PComm comm, Toy toy, String words, UnaryOperator<DataParallel.Builder> change) {
        DataParallel.Builder builder = toy.builder(comm).optimizer(StepRule.adamW(Toy.RATE));
        assertRefused(MismatchException.class, words, (comm.rank() == 1 ? change.apply(builder) : builder)::build);
    }

    @Test
    void differentShapes() {
        Job.run(
                2,
                rank -> new Toy(model -> Net.set(model, Net.linear(3 + rank)), 0, Toy.config(Toy.momentum())),
                (comm, toy) -> assertRefused(
                        MismatchException.class,
                        "01Linear_weight (3, 6) FLOAT32, but rank 1 has the parameter 01Linear_weight (4, 6)",
                        toy.builder(comm)::build));
    }

    @Test
    void differentSchedules() {
        run(2, Net.BRANCHING, (comm, toy) -> {
            Tracker rate = step -> step > 2 && comm.rank() == 1 ? 0.5f : 0.25f;
            try (DataParallel parallel =
                    toy.builder(comm).shardedOptimizer(StepRule.adam(rate)).build()) {
                assertRefused(
                        MismatchException.class,
                        "0.25 for step 3, but rank 1 has 0.5",
                        () -> parallel.trainEpoch(toy.data));
            }
        });
    }

    @Test
    void aLayerThatIsFrozenOnOneRankOnly() {
        run(2, Net.BRANCHING, (comm, toy) -> {
            String words = "02Linear_weight unfrozen, but rank 1 has 02Linear_weight frozen";
            try (DataParallel parallel = toy.builder(comm).build()) {
                toy.layer(1).freezeParameters(comm.rank() == 1);
                assertRefused(MismatchException.class, words, () -> parallel.trainStep(toy.data));
            }
            assertRefused(MismatchException.class, words, toy.builder(comm)::build);
        });
    }

    @Test
    void weightsThatHaveDriftedApartAtASaveAndAtAnEpochsEnd(@TempDir Path folder) {
        run(3, Net.BRANCHING, (comm, toy) -> {
            try (DataParallel parallel = toy.builder(comm).build()) {
                if (comm.rank() == 2) {
                    toy.layer(3)
                            .getParameters()
                            .get("bias")
                            .getArray()
                            .stopGradient()
                            .set(new NDIndex(1), 1e-3);
                }
                String words = "for 04Linear_bias, but rank 2 has the checksum";
                assertRefused(MismatchException.class, words, () -> parallel.save(folder.resolve("state")));
                assertFalse(Files.exists(folder.resolve("state")));
                assertRefused(MismatchException.class, words, () -> parallel.trainEpoch(toy.data));
                assertRefused(MismatchException.class, words, parallel::endEpoch);
            }
        });
    }

    @ParameterizedTest
    @ValueSource(ints = {1, 2})
    void aTorchScriptModelWhoseStatisticsWouldRunInAFit(int ranks) {
        run(ranks, Net.SCRIPTED_RUNNING_STATISTICS, (comm, toy) -> {
            TrainingPlan plan =
                    TrainingPlan.of(toy.data, 1).validatingOn(toy.data).withoutGrowing();
            try (DataParallel parallel =
                    toy.builder(comm).optimizer(StepRule.adam(Toy.RATE)).build()) {
                assertRefused(IllegalStateException.class, "running statistics", () -> parallel.fit(plan));
                assertRefused(IllegalStateException.class, "running statistics", () -> parallel.trainStep(toy.data));
                assertEquals(0, parallel.steps());
            }
        });
    }

    /** DJL leaves a module in evaluation mode until then. The second job is in training mode as it goes on from the first. */
    @Test
    void aTorchScriptModelWhoseStatisticsBeginToRunAfterAnEvaluation(@TempDir Path folder) {
        for (boolean resumed : new boolean[] {false, true}) {
            run(2, Net.SCRIPTED_RUNNING_STATISTICS, (comm, toy) -> {
                try (DataParallel parallel =
                        toy.builder(comm).optimizer(StepRule.adam(Toy.RATE)).build()) {
                    if (resumed) {
                        parallel.load(folder.resolve("state"));
                    } else {
                        parallel.trainEpoch(toy.data);
                        parallel.evaluate(toy.data);
                        parallel.save(folder.resolve("state"));
                    }
                    assertRefused(
                            IllegalStateException.class, "running statistics", () -> parallel.trainStep(toy.data));
                }
            });
        }
    }

    @Test
    void anEngineThatIsNotTested() {
        run(2, Net.BRANCHING, (comm, toy) -> {
            Trainer trainer = comm.rank() == 0
                    ? toy.trainer
                    : new Trainer(toy.model, Toy.config(Toy.momentum())) {
                        @Override
                        public NDManager getManager() {
                            return (NDManager) Proxy.newProxyInstance(
                                    getClass().getClassLoader(),
                                    new Class<?>[] {NDManager.class},
                                    (_, _, _) -> new OtherEngine());
                        }
                    };
            assertRefused(IllegalArgumentException.class, "MXNet engine", DataParallel.builder(comm, trainer)::build);
        });
    }

    private static final class OtherEngine extends Engine {
        @Override
        public String getEngineName() {
            return "MXNet";
        }

        @Override
        public Engine getAlternativeEngine() {
            throw new UnsupportedOperationException();
        }

        @Override
        public int getRank() {
            throw new UnsupportedOperationException();
        }

        @Override
        public String getVersion() {
            throw new UnsupportedOperationException();
        }

        @Override
        public boolean hasCapability(String capability) {
            throw new UnsupportedOperationException();
        }

        @Override
        public Model newModel(String name, Device device) {
            throw new UnsupportedOperationException();
        }

        @Override
        public NDManager newBaseManager() {
            throw new UnsupportedOperationException();
        }

        @Override
        public NDManager newBaseManager(Device device) {
            throw new UnsupportedOperationException();
        }
    }
}
