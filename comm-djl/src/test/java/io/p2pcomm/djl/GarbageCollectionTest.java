package io.p2pcomm.djl;

import static io.p2pcomm.djl.Toy.ROUNDING;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;

import ai.djl.ndarray.NDArray;
import ai.djl.ndarray.NDManager;
import ai.djl.ndarray.NDScope;
import ai.djl.ndarray.types.DataType;
import ai.djl.ndarray.types.Shape;
import ai.djl.nn.SequentialBlock;
import java.lang.ref.WeakReference;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicReference;
import java.util.concurrent.locks.LockSupport;
import java.util.function.UnaryOperator;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.ValueSource;

/** A collection between a forward pass and its backward pass frees nothing that the gradients depend on. */
@Tag("engine")
class GarbageCollectionTest {
    /** Ways to halve a tensor, which all close the factor before the backward pass reads it. */
    enum Halving {
        BY_A_NUMBER,
        BY_A_CLOSED_TENSOR,
        BY_A_FILLED_TENSOR,
        IN_A_MANAGER,
        IN_A_SCOPE,
        WITHOUT_A_MANAGER,
        ON_ANOTHER_THREAD;

        NDArray of(NDArray rows) {
            return switch (this) {
                case BY_A_NUMBER -> rows.div(2);
                case BY_A_CLOSED_TENSOR -> {
                    try (NDArray halves = rows.getManager().create(new float[] {0.5f, 0.5f, 0.5f})) {
                        yield rows.mul(halves);
                    }
                }
                case BY_A_FILLED_TENSOR -> {
                    try (NDArray halves = halves(rows.getManager())) {
                        yield rows.mul(halves);
                    }
                }
                case IN_A_MANAGER -> {
                    try (NDManager manager = NDManager.newBaseManager()) {
                        yield rows.mul(halves(manager));
                    }
                }
                case WITHOUT_A_MANAGER -> {
                    NDManager manager = rows.getManager();
                    rows.detach();
                    NDArray halved = rows.mul(0.5f);
                    rows.attach(manager);
                    halved.attach(manager);
                    yield halved;
                }
                case ON_ANOTHER_THREAD ->
                    CompletableFuture.supplyAsync(() -> inNewManager(rows), Thread.ofPlatform()::start)
                            .join();
                case IN_A_SCOPE -> {
                    try (NDScope _ = new NDScope()) {
                        NDArray halved = rows.mul(0.5f);
                        NDScope.unregister(halved);
                        yield halved;
                    }
                }
            };
        }

        private static NDArray inNewManager(NDArray rows) {
            try (NDManager manager = rows.getManager().newSubManager()) {
                rows.tempAttach(manager);
                return manager.ret(rows.mul(0.5f));
            }
        }

        private static NDArray halves(NDManager manager) {
            NDArray halves = manager.zeros(new Shape(3));
            halves.set(new float[] {0.5f, 0.5f, 0.5f});
            return halves;
        }
    }

    @ParameterizedTest
    @EnumSource
    void aStepIsThatOfPlainDjlWithAFactorThatStaysOpen(Halving halving) {
        try (Toy plain = toy(rows -> rows.mul(rows.getManager().create(0.5f)))) {
            plain.trainAlone(plain.order(0, Toy.BATCH), Toy.BATCH, Double.POSITIVE_INFINITY);
            double[] weights = Job.train(2, _ -> toy(rows -> collectAfter(halving.of(rows))), (comm, toy) -> {
                try (DataParallel parallel = toy.builder(comm).build()) {
                    parallel.trainEpoch(toy.data(Toy.BATCH));
                }
            });
            assertArrayEquals(plain.weights(), weights, ROUNDING);
        }
    }

    @Test
    void theProgramsScopesStillCloseWhatWasMadeInThem() {
        try (NDManager manager = NDManager.newBaseManager()) {
            AtomicReference<NDArray> ofOuter = new AtomicReference<>();
            NDArray afterwards;
            try (NDScope _ = new NDScope()) {
                new TensorMemory(manager).keepDuring(() -> {
                    NDArray ofInner;
                    try (NDScope _ = new NDScope()) {
                        ofInner = manager.create(1f);
                    }
                    assertTrue(ofInner.isReleased());
                    ofOuter.set(manager.create(2f));
                });
                assertFalse(ofOuter.get().isReleased());
                afterwards = manager.create(3f);
            }
            assertTrue(ofOuter.get().isReleased());
            assertTrue(afterwards.isReleased());
        }
    }

    @ParameterizedTest
    @ValueSource(booleans = {true, false})
    void memoryThatIsOlderThanThePassIsKeptForItAndNoLonger(boolean belongsToModel) {
        try (NDManager ofModel = NDManager.newBaseManager();
                NDManager unrelated = NDManager.newBaseManager()) {
            NDManager manager = belongsToModel ? ofModel : unrelated;
            ByteBuffer bytes = manager.allocateDirect(Float.BYTES);
            NDArray input = manager.newSubManager().create(bytes, new Shape(1), DataType.FLOAT32);
            WeakReference<ByteBuffer> buffer = new WeakReference<>(bytes);
            // An interpreted method's variables count as references until it returns.
            bytes = null;
            new TensorMemory(ofModel).keepDuring(() -> {
                input.close();
                System.gc();
                assertFalse(buffer.refersTo(null));
            });
            System.gc();
            assertTrue(buffer.refersTo(null));
        }
    }

    @Test
    void aTrainerWithACappedManagerTrainsAsOthersDo() {
        double[][] weights = new double[2][];
        for (int capped = 0; capped < 2; capped++) {
            boolean caps = capped == 1;
            weights[capped] = Job.train(2, Net.CONVOLUTIONAL, (comm, toy) -> {
                if (caps) {
                    toy.trainer.getManager().cap();
                }
                try (DataParallel parallel =
                        toy.builder(comm).optimizer(StepRule.adam(Toy.RATE)).build()) {
                    parallel.trainEpoch(toy.data);
                }
            });
        }
        assertArrayEquals(weights[0], weights[1]);
    }

    private static Toy toy(UnaryOperator<NDArray> last) {
        return new Toy(
                model -> model.setBlock(new SequentialBlock()
                        .addAll(Net.linear(5), Net.linear(Toy.CLASSES))
                        .addSingleton(last)),
                0,
                Toy.config(Toy.momentum()));
    }

    /** Another thread frees the collected buffers, and is given time to. */
    private static NDArray collectAfter(NDArray result) {
        System.gc();
        LockSupport.parkNanos(Duration.ofMillis(50).toNanos());
        return result;
    }
}
