package io.p2pcomm.cuda;

import static io.p2pcomm.DataType.INT32;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.p2pcomm.Algorithm;
import io.p2pcomm.CommBuffer;
import io.p2pcomm.CommOptions;
import io.p2pcomm.CommOptions.Cuda;
import io.p2pcomm.DataType;
import io.p2pcomm.Device;
import io.p2pcomm.P2PComm;
import io.p2pcomm.ReduceOp;
import io.p2pcomm.internal.schedule.Operation;
import io.p2pcomm.testing.Buffers;
import io.p2pcomm.testing.Contract;
import io.p2pcomm.testing.Link;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import jcuda.driver.CUdeviceptr;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.extension.ExtendWith;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.MethodSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Every operation by algorithm and link, blocking and async, on device memory, against a sequential reference. */
@ExtendWith(TestDriver.class)
@Tag("slow")
class DeviceContractTest {
    /** In elements: none, an eager message, and one past the eager limit of device memory. */
    private static final int[] COUNTS = {0, 7, 8193};

    static Stream<Arguments> jobs() {
        List<List<Algorithm>> sets = new ArrayList<>(Contract.algorithmSets());
        sets.add(List.of());
        Stream<Arguments> everyAlgorithm = sets.stream()
                .flatMap(forced -> Stream.of(
                        Arguments.of(Link.MEMORY, Cuda.IPC, 4, true, forced),
                        Arguments.of(Link.SHM, Cuda.AUTO, 3, false, forced),
                        Arguments.of(Link.TCP, Cuda.STAGED, 3, true, forced)));
        return Stream.concat(
                everyAlgorithm,
                Stream.of(
                        Arguments.of(Link.MEMORY, Cuda.STAGED, 5, false, List.of()),
                        Arguments.of(Link.SHM, Cuda.STAGED, 2, true, List.of())));
    }

    @ParameterizedTest(name = "{0} {1} x{2}, kernels on the stand-in: {3}, forcing {4}")
    @MethodSource("jobs")
    void matchesTheReference(Link link, Cuda cuda, int ranks, boolean kernels, List<Algorithm> forced) {
        TestDriver.set("STANDIN_KERNELS", kernels ? "1" : "0");
        int launches = TestDriver.REAL ? 0 : TestDriver.count("launches");
        CommOptions.Builder options = CommOptions.builder().cuda(cuda).operationTimeout(Duration.ofSeconds(60));
        forced.forEach(options::algorithm);

        link.run(ranks, options, comm -> check(comm, Contract.operationsOf(forced)));

        if (!TestDriver.REAL && Contract.operationsOf(forced).contains(Operation.ALLREDUCE)) {
            assertEquals(kernels, TestDriver.count("launches") > launches, "whether kernels were launched");
        }
    }

    static void check(P2PComm comm, List<Operation> operations) {
        for (Operation operation : operations) {
            try (Application app = new Application(comm.device())) {
                Buffers onDevice = onDevice(app);
                Buffers mixed = (own, count, arena, turn) ->
                        (turn % 7 < 4 ? onDevice : Buffers.HOST).make(own, count, arena, turn);
                Contract devices = new Contract(comm, onDevice);
                Contract both = new Contract(comm, mixed);
                for (int count : COUNTS) {
                    devices.check(operation, count, false, false);
                    devices.check(operation, count, true, false);
                    devices.check(operation, count, count == 7, true);
                    both.check(operation, count, count != 7, false);
                    both.check(operation, count, count == 7, true);
                }
                if (operation == Operation.ALLREDUCE) {
                    devices.checkGroups(11);
                    both.checkGroups(100_001);
                    IntStream.of(COUNTS).forEach(devices::checkExchange);
                    IntStream.of(COUNTS).forEach(both::checkExchange);
                    IntStream.of(7, 3000).forEach(devices::checkValues);
                }
            }
        }
    }

    private static Buffers onDevice(Application app) {
        return (comm, count, _, turn) -> {
            if (turn % 3 == 0) {
                return comm.allocate(INT32, count, comm.device());
            }
            // In an allocation of its own, the stand-in sees an overrun. On a card that only takes time.
            long bytes = 4L * count + 12;
            CUdeviceptr memory = (TestDriver.COSTLY ? app.carve(bytes) : app.allocate(bytes)).withByteOffset(12);
            return turn % 3 == 1
                    ? CudaBuffers.wrap(memory, INT32, count, app.stream)
                    : CudaBuffers.register(comm, memory, INT32, count, app.stream);
        };
    }

    @ParameterizedTest
    @ValueSource(booleans = {true, false})
    void floatsAreConvertedAsOnTheHost(boolean kernels) {
        TestDriver.set("STANDIN_KERNELS", kernels ? "1" : "0");
        double[] values = new Random(1).doubles(1000, -70_000, 70_000).toArray();
        List<DataType> types = List.of(DataType.FLOAT16, DataType.BFLOAT16, DataType.FLOAT32, DataType.FLOAT64);
        Link.MEMORY.run(1, CommOptions.builder(), comm -> {
            int launches = TestDriver.REAL ? 0 : TestDriver.count("launches");
            for (DataType from : types) {
                for (DataType to : types) {
                    try (CommBuffer head = comm.allocate(from, 333, comm.device());
                            CommBuffer tail = comm.allocate(from, 667, comm.device());
                            CommBuffer converted = comm.allocate(to, 1000, comm.device());
                            CommBuffer input = comm.allocate(from, 1000, Device.CPU);
                            CommBuffer expected = comm.allocate(to, 1000, Device.CPU);
                            CommBuffer actual = comm.allocate(to, 1000, Device.CPU)) {
                        CommBuffer.of(values).convertTo(input);
                        input.convertTo(expected);
                        CommBuffer both = CommBuffer.concat(List.of(head, tail));
                        CommBuffer.of(values).convertTo(both);
                        both.convertTo(converted);
                        converted.copyTo(actual);
                        assertEquals(-1, expected.segment().mismatch(actual.segment()), from + " to " + to);
                    }
                }
            }
            assertTrue(TestDriver.REAL || kernels == TestDriver.count("launches") > launches);
        });
    }

    @ParameterizedTest
    @EnumSource(names = {"AUTO", "STAGED"})
    void aConcatenationIsAveragedAlsoOnAStream(Cuda cuda) {
        TestDriver.set("STANDIN_KERNELS", "1");
        Link.SHM.run(2, CommOptions.builder().cuda(cuda), comm -> {
            float[] values = new float[100_000];
            try (CommBuffer head = comm.allocate(DataType.FLOAT32, 30_001, comm.device());
                    CommBuffer tail = comm.allocate(DataType.FLOAT32, 69_999, comm.device())) {
                CommBuffer both = CommBuffer.concat(List.of(head, tail));
                for (boolean onStream : List.of(false, true)) {
                    IntStream.range(0, values.length).forEach(i -> values[i] = i + 2 * comm.rank());
                    CommBuffer.of(values).copyTo(both);
                    (onStream
                                    ? comm.onStream(0).allreduce(both, both, ReduceOp.AVG)
                                    : comm.allreduceAsync(both, both, ReduceOp.AVG))
                            .await();
                    both.copyTo(CommBuffer.of(values));
                    assertTrue(IntStream.range(0, values.length).allMatch(i -> values[i] == i + 1));
                }
            }
        });
    }
}
